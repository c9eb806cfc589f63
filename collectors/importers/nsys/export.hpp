#pragma once

#include <filesystem>
#include <string>

#include "collectors/importers/profile.hpp"

namespace perfcheck::nsys {

/// Reads the kernels and copies of the SQLite export `file`, on several threads if it is large.
/// Never queries the tables that hold the environment and the command line.
[[nodiscard]] Profile read_export(const std::filesystem::path& file, const std::string& origin);

}  // namespace perfcheck::nsys
