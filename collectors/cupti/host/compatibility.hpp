#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "collectors/cupti/protocol/trace_format.hpp"
#include "harness/util/error.hpp"

// Diagnostics for GPUs and CUDA features that the loaded CUPTI version cannot trace.

namespace perfcheck::trace {

/// Formats the result of `cuptiGetVersion`. CUPTI 12 reports only its API version.
[[nodiscard]] std::string format_cupti_version(std::uint32_t version);

/// Returns `std::nullopt` if `header.gap` is `none`.
[[nodiscard]] std::optional<Diagnostic> describe_trace_gap(const Header& header);

/// Returns `std::nullopt` if the CUPTI of `header` supports `device`, or if none was loaded.
[[nodiscard]] std::optional<Diagnostic> describe_unsupported_gpu(const Header& header,
                                                                 const Device& device);

}  // namespace perfcheck::trace
