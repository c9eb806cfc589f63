#pragma once

#include <filesystem>
#include <vector>

#include "harness/config/suite.hpp"

namespace perfcheck {

/// A package directory that pip or another installer created from the local `project`.
struct PythonInstall {
  std::filesystem::path project;
  std::filesystem::path directory;
};

/// Queries the Python interpreters that the workloads of `suite` would use in `root` after `setup`.
/// Returns an empty list if no command or build script of `suite` involves Python.
[[nodiscard]] std::vector<PythonInstall> find_python_installs(const Suite& suite,
                                                              const std::string& setup,
                                                              const std::filesystem::path& root);

}  // namespace perfcheck
