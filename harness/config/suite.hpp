#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/config/gpu_pool.hpp"
#include "harness/model/workload.hpp"

namespace perfcheck {

inline constexpr std::string_view suite_file_name = "perfcheck.toml";

struct Suite {
  std::filesystem::path root;  ///< The absolute directory of `file`, where commands run.
  std::filesystem::path file;  ///< The configuration file.
  std::filesystem::path baseline_directory;
  /// Absolute paths of untracked files that are symlinked into the base checkout.
  std::vector<std::filesystem::path> shared_paths;
  std::string setup;
  std::optional<std::string> build;  ///< An empty string means that there is nothing to build.
  Policy policy;
  std::vector<Workload> workloads;
  GpuPool gpu_pool;
};

/// Returns the perfcheck.toml in `start` or its closest ancestor within the same git repository.
[[nodiscard]] std::optional<std::filesystem::path> find_nearest_suite_file(
    const std::filesystem::path& start);
/// Like `find_nearest_suite_file`, but throws if there is no such file.
[[nodiscard]] std::filesystem::path require_nearest_suite_file(const std::filesystem::path& start);

/// Parses the suite in `text`. `file` determines `Suite::root` and the location in errors.
/// `collectors` lists the valid values of a workload's `collector`.
[[nodiscard]] Suite parse_suite(std::string_view text, const std::filesystem::path& file,
                                std::span<const CollectorInfo> collectors);

/// Returns true if `pattern` equals `workload.family` or matches `workload.name` as a glob.
[[nodiscard]] bool matches_workload(const std::string& pattern, const Workload& workload);

/// Returns the workloads of `suite` that match any of `patterns`, or all if `patterns` is empty.
/// Throws if a pattern matches no workload.
[[nodiscard]] std::vector<Workload> select_matching_workloads(
    const Suite& suite, std::span<const std::string> patterns);

}  // namespace perfcheck
