#pragma once

#include <string>
#include <vector>

namespace perfcheck {

/// `perfcheck init`: writes a perfcheck.toml for `command` in the current directory, and returns
/// its text. Throws an input error if the file exists.
[[nodiscard]] std::string create_suite(const std::vector<std::string>& command);

}  // namespace perfcheck
