#pragma once

#include <string>

#include "collectors/device/device.hpp"
#include "harness/model/conditions.hpp"

// Read-only queries of NVML, which is loaded on first use. A value that cannot be read is returned
// as zero or empty.

namespace perfcheck {

[[nodiscard]] std::string query_driver_version();
[[nodiscard]] double query_power_limit_w(const Device& device);

/// Returns the current clocks and throttle reasons of `device`.
[[nodiscard]] Conditions query_gpu_conditions(const Device& device);

/// Returns the number of processes that currently have a CUDA context on `device`.
[[nodiscard]] unsigned count_gpu_processes(const Device& device);

}  // namespace perfcheck
