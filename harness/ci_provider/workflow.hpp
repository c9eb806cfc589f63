#pragma once

#include <string>

#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

// The annotations, summary and outputs of a GitHub Actions step.

namespace perfcheck {

/// Returns the workflow commands, for standard output, that annotate the most severe findings of
/// `comparison`, up to GitHub's limit per step.
[[nodiscard]] std::string format_annotations(const Comparison& comparison);

/// Returns one annotation command. `level` is "error", "warning" or "notice".
[[nodiscard]] std::string format_annotation(std::string_view level, const std::string& title,
                                            const std::string& message,
                                            const SourceLocation& location = {});

/// Appends `report` to the file in GITHUB_STEP_SUMMARY, if set. Throws if the write fails.
void add_step_summary(const Document& report);
/// Appends the step outputs to the file in GITHUB_OUTPUT, if set. Throws if the write fails.
void set_step_outputs(const Comparison& comparison, ExitCode exit_status);

}  // namespace perfcheck
