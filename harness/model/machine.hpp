#pragma once

#include <map>
#include <string>
#include <string_view>

namespace perfcheck {

/// The hardware and software that a run was measured on. No field identifies a host or a user.
struct Machine {
  std::string key;    ///< The directory in `baselines/`: "h100-80gb-hbm3", "cpu-amd-epyc-7763".
  std::string model;  ///< As the vendor spells it, MIG profile included.
  std::string device_digest;  ///< A digest of the UUIDs of the GPUs used.
  std::string cuda;           ///< The newest CUDA version that the driver supports.
  std::string cupti;
  std::string driver;  ///< "580.65.06". This and the power limit come from NVML.
  double power_limit_w = 0;
  std::map<std::string, std::string> libraries;  ///< Versions of CUDA libraries, by name.

  bool operator==(const Machine&) const = default;
};

[[nodiscard]] std::string make_gpu_key(std::string_view model);
[[nodiscard]] std::string make_cpu_key(std::string_view model);

/// Returns true if `name` is usable as one file or directory name on any system and in any shell.
[[nodiscard]] bool is_safe_file_name(std::string_view name);

}  // namespace perfcheck
