#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>

#include "collectors/device/device.hpp"
#include "harness/model/metric.hpp"
#include "harness/model/shape.hpp"

namespace perfcheck {

inline constexpr int unknown_local_bytes = -1;

/// Converts CUPTI's `localMemoryPerThread`, which is zero even for kernels that spill.
[[nodiscard]] constexpr int parse_local_bytes(std::uint32_t reported_bytes) {
  return reported_bytes > 0 && reported_bytes <= INT_MAX ? static_cast<int>(reported_bytes)
                                                         : unknown_local_bytes;
}

/// The registers and memory that a kernel launch requested.
struct LaunchResources {
  std::uint32_t register_count = 0;
  std::uint32_t static_shared_bytes = 0;
  std::uint32_t dynamic_shared_bytes = 0;
  int local_bytes_per_thread = unknown_local_bytes;
  int carveout_percent = -1;  ///< Percentage of L1 requested as shared memory; -1 if unset.
};

inline void merge_max_resources(LaunchResources& maximum, const LaunchResources& other) {
  maximum.register_count = std::max(maximum.register_count, other.register_count);
  maximum.static_shared_bytes = std::max(maximum.static_shared_bytes, other.static_shared_bytes);
  maximum.dynamic_shared_bytes = std::max(maximum.dynamic_shared_bytes, other.dynamic_shared_bytes);
  maximum.local_bytes_per_thread =
      std::max(maximum.local_bytes_per_thread, other.local_bytes_per_thread);
  maximum.carveout_percent = std::max(maximum.carveout_percent, other.carveout_percent);
}

/// Returns `resources` as metrics, with the theoretical occupancy, its limits and the wave count
/// from NVIDIA's occupancy calculator. The calculated metrics are absent if the calculator does not
/// support `device`, or if `shape` is empty.
[[nodiscard]] Metrics compute_launch_metrics(const Device& device, const Shape& shape,
                                             const LaunchResources& resources);

}  // namespace perfcheck
