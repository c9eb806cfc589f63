#pragma once

#include <optional>

#include "collectors/cupti/protocol/counter_format.hpp"
#include "collectors/device/device.hpp"
#include "collectors/device/host.hpp"
#include "harness/util/error.hpp"

// Diagnostics for CUPTI failures, shared by `doctor` and `check`.

namespace perfcheck {

/// Returns why CUPTI 13 cannot be used with `devices`, if it cannot. It requires a CUDA 13 driver
/// and Turing or later.
[[nodiscard]] std::optional<Diagnostic> find_cupti_13_incompatibility(const DeviceList& devices);

/// Returns the most specific known cause of `refusal` on `device` and `host`.
[[nodiscard]] Diagnostic describe_counter_refusal(const trace::ProfilerFailure& refusal,
                                                  const Device& device,
                                                  const HostEnvironment& host);

/// Returns why some counters of `device` read NaN (MPS or MIG), or `std::nullopt` if unknown.
[[nodiscard]] std::optional<Diagnostic> find_nan_cause(const Device& device);

}  // namespace perfcheck
