#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/model/trial.hpp"

namespace perfcheck {

/// Returns a verdict for every item and a conclusion for the suite, with one workload for each of
/// `trials`, in order. A trial without a base passes as new unless it has an error. The result
/// holds no runs until `attach_runs` is called.
[[nodiscard]] Comparison judge_trials(std::span<const Trial> trials, const Policy& policy);

/// Moves the runs of `trials` into `comparison`, which `judge_trials` made from them.
void attach_runs(Comparison& comparison, std::vector<Trial> trials);

/// Calls `judge_trials` and `attach_runs`.
[[nodiscard]] Comparison compare_trials(std::vector<Trial> trials, const Policy& policy);

/// Returns the candidate's items, longest first, with no verdicts. Like `judge_trials`, it leaves
/// the runs in `trial`.
[[nodiscard]] Comparison summarize_trial(const Trial& trial);

/// Returns `summarize_trial` with the runs attached.
[[nodiscard]] Comparison make_profile(Trial trial);

/// Appends the workloads of `other` to `comparison`, which gets the worse of the two conclusions.
void append_comparison(Comparison& comparison, Comparison other);

/// Adds `workload` with `error`, the reason why it could not be measured, which keeps `comparison`
/// from passing. `gpu_name` is the GPU model that it was assigned to, if any.
void add_unmeasured_workload(Comparison& comparison, const Workload& workload, Diagnostic error,
                             const std::string& gpu_name = {});

/// Returns the exit code for the conclusion of `comparison`. If `is_strict`, inconclusive fails.
[[nodiscard]] ExitCode get_exit_code(const Comparison& comparison, bool is_strict);

}  // namespace perfcheck
