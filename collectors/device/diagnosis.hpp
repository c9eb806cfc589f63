#pragma once

#include <optional>

#include "collectors/device/device.hpp"
#include "harness/util/error.hpp"

namespace perfcheck {

/// Returns a diagnostic if `devices` reports no driver, no GPU, or a driver older than CUDA 12.
[[nodiscard]] std::optional<Diagnostic> diagnose_driver(const DeviceList& devices);

}  // namespace perfcheck
