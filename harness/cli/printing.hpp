#pragma once

#include "harness/check/check.hpp"
#include "harness/check/record.hpp"
#include "harness/cli/console.hpp"
#include "harness/report/render.hpp"

namespace perfcheck {

/// Prints `comparison`, unless Ctrl-C was pressed, and returns its exit code.
ExitCode print_comparison(Console& console, const Comparison& comparison, RenderOptions render,
                          bool is_strict = false);

/// Like `print_comparison`, but reuses the JSON that was saved.
ExitCode print_check_result(Console& console, const CheckResult& result,
                            const RenderOptions& render, bool is_strict);

ExitCode print_record_result(Console& console, const RecordResult& result);

}  // namespace perfcheck
