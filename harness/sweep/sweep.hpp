#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/check/check.hpp"
#include "harness/check/record.hpp"

namespace perfcheck {

struct SweepOptions {
  std::string config;
  std::vector<std::string> rule_files;
  std::vector<std::string> patterns;  ///< Of workloads. This and `gpus` are empty for all.
  std::vector<std::string> gpus;
  BaseOptions base;
  MeasurementOptions measurement{.coverage = Coverage::top};
  bool is_local = false;     ///< Use this host's GPUs even if the suite has Slurm settings.
  std::size_t max_jobs = 0;  ///< On this host; zero for no limit.
  std::optional<std::chrono::nanoseconds> queue_timeout;  ///< Overrides the suite's `wait`.
  bool is_fresh = false;                                  ///< Do not resume an unfinished sweep.
  bool appends_history = false;
  std::string remote;  ///< Where to push the history, if set.
};

/// Prints a result and returns its exit code. It is called before the attempt is deleted and the
/// history is pushed, so that a timeout or a failure in those steps cannot lose the result.
template <typename Result>
using ResultPrinter = std::function<ExitCode(const Result& result)>;

/// `perfcheck sweep`: checks the workloads on every GPU model, and saves the last result.
[[nodiscard]] ExitCode check_sweep(const SweepOptions& options, ProgressSink& progress,
                                   const ResultPrinter<CheckResult>& print_result);

/// `perfcheck sweep --record`: writes the baselines of every GPU model.
[[nodiscard]] ExitCode record_sweep(const SweepOptions& options, ProgressSink& progress,
                                    const ResultPrinter<RecordResult>& print_result);

}  // namespace perfcheck
