#pragma once

#include <string>

#include "harness/process/command.hpp"

namespace perfcheck {

/// Returns true if `program` is on the PATH that the command `context` has after its `setup`.
[[nodiscard]] bool is_installed(const std::string& program, Command context);

}  // namespace perfcheck
