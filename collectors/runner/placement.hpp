#pragma once

#include <string>

namespace perfcheck {

/// The host setup and GPUs that a sweep assigned to a workload. Both are applied after the suite's
/// `setup`, and may be empty.
struct Placement {
  std::string setup;
  std::string cuda_visible_devices;  ///< Overrides any value from `setup` or `env`.
};

}  // namespace perfcheck
