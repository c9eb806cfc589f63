#pragma once

#include <filesystem>
#include <string_view>

#include "collectors/importers/io/input.hpp"
#include "collectors/importers/profile.hpp"
#include "harness/process/command.hpp"

// SQLite and nsys need a regular file, so a piped or compressed `input` is first copied to a
// temporary directory. `file` is the path that `input` was opened from.

namespace perfcheck::nsys {

/// The first bytes of an `.nsys-rep` or a `.qdrep`.
inline constexpr std::string_view report_magic = "NVIDIA Tegra Profiler Report";

[[nodiscard]] Profile read_database(Input& input, const std::filesystem::path& file);

/// Runs `nsys export` in the directory and environment of `command`, and reads the export.
[[nodiscard]] Profile read_report(Input& input, const std::filesystem::path& file, Command command);

}  // namespace perfcheck::nsys
