#pragma once

#include <string_view>

#include "collectors/importers/io/input.hpp"
#include "collectors/importers/ncu/launches.hpp"

namespace perfcheck::ncu {

/// Returns true if `line` has the form `[4597] app@host`, which starts the results of a process.
[[nodiscard]] bool is_process_line(std::string_view line);
/// Returns true if `line` names a kernel and starts the results of a launch.
[[nodiscard]] bool is_launch_line(std::string_view line);
/// Returns true if `line` is the Speed Of Light section title or an imported metric row, which
/// identify an excerpt without a launch line.
[[nodiscard]] bool is_excerpt_line(std::string_view line);

/// Reads ncu's terminal output from `input`, regardless of spacing, and passes each launch to
/// `sink`.
void read_text(Input& input, const LaunchSink& sink);

}  // namespace perfcheck::ncu
