#pragma once

#include <array>

// The protocol between perfcheck and the supervisor executable.

namespace perfcheck {

/// Each entry of the supervisor's environment is one of these tags followed by a value. The
/// command's variables, such as LD_PRELOAD, therefore do not affect the supervisor, and other users
/// cannot read them.
enum class OptionTag : char {
  argument = 'a',
  variable = 'v',
  directory = 'd',
  parent = 'p',
  keep_orphans = 's',
  output = 'o',     ///< A descriptor for the command's standard output and error.
  report = 'r',     ///< A descriptor that receives one `ExitReport`.
  keep_open = 'h',  ///< A descriptor to keep open, which the command does not inherit.
};

struct ExitReport {
  int start_error = 0;  ///< The `errno` of a command that could not be started.
  int wait_status = 0;
  /// Descendants are alive; SIGTERM makes the supervisor terminate them.
  bool had_orphans = false;
  std::array<char, 3> padding{};  ///< Explicit, because every byte is written to the pipe.
};

}  // namespace perfcheck
