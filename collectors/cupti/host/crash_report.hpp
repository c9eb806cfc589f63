#pragma once

#include <optional>
#include <string>

#include "collectors/cupti/protocol/trace_format.hpp"
#include "harness/util/error.hpp"

namespace perfcheck::trace {

/// Returns "LIBRARY+0xOFFSET", or an empty string if the location of `crash` is unknown.
[[nodiscard]] std::string format_crash_location(const Crash& crash);

/// Returns `std::nullopt` unless the thread that crashed was running the collector.
[[nodiscard]] std::optional<Diagnostic> describe_collector_crash(const Crash& crash);

}  // namespace perfcheck::trace
