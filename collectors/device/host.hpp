#pragma once

#include <string>
#include <vector>

namespace perfcheck {

/// The properties of this machine and process that affect access to hardware counters. They only
/// explain a refusal by CUPTI; they are never used to predict one.
struct HostEnvironment {
  std::string driver_version;  ///< "580.65.06", or empty.
  bool is_in_container = false;
  bool is_in_user_namespace = false;  ///< The driver ignores capabilities in such a namespace.
  bool has_perfmon = false;
  bool is_wsl = false;
  std::vector<std::string> running_profilers;  ///< Names of running programs that hold counters.
};

[[nodiscard]] HostEnvironment inspect_host();

}  // namespace perfcheck
