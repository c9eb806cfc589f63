#include "collectors/device/host.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string_view>

#include "collectors/device/nvml.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

constexpr unsigned perfmon_bit = 38;
constexpr auto profiler_names =
    std::to_array<std::string_view>({"nv-hostengine", "dcgm-exporter", "ncu", "nsys"});

/// Returns the contents of `file`, or an empty string if it is unreadable, as is common in /proc.
std::string read_proc_file(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

bool has_perfmon_capability() {
  constexpr std::string_view label = "CapEff:";
  const std::string status = read_proc_file("/proc/self/status");
  const std::size_t label_offset = status.find(label);
  return label_offset != std::string::npos &&
         ((std::strtoull(&status[label_offset + label.size()], nullptr, 16) >> perfmon_bit) & 1U) !=
             0;
}

std::vector<std::string> list_running_profilers() {
  std::vector<std::string> profilers;
  std::error_code ignored_error;
  for (const auto& process : fs::directory_iterator("/proc", ignored_error)) {
    std::string name;
    std::getline(std::ifstream(process.path() / "comm"), name);
    if (std::ranges::contains(profiler_names, name) && !std::ranges::contains(profilers, name))
      profilers.push_back(name);
  }
  return profilers;
}

}  // namespace

HostEnvironment inspect_host() {
  std::error_code ignored_error;
  const std::string cgroups = read_proc_file("/proc/1/cgroup");
  const std::string uid_map = read_proc_file("/proc/self/uid_map");
  return {.driver_version = query_driver_version(),
          .is_in_container = fs::exists("/.dockerenv", ignored_error) ||
                             fs::exists("/run/.containerenv", ignored_error) ||
                             std::getenv("container") != nullptr ||
                             std::getenv("KUBERNETES_SERVICE_HOST") != nullptr ||
                             std::getenv("APPTAINER_CONTAINER") != nullptr ||
                             cgroups.contains("docker") || cgroups.contains("kubepods"),
          .is_in_user_namespace = !uid_map.empty() && !uid_map.contains("4294967295"),
          .has_perfmon = has_perfmon_capability(),
          .is_wsl = read_proc_file("/proc/sys/kernel/osrelease").contains("microsoft"),
          .running_profilers = list_running_profilers()};
}

}  // namespace perfcheck
