#pragma once

#include <span>

#include "collectors/interface/collector.hpp"

namespace perfcheck {

/// Returns every registered collector, with the fallbacks last.
[[nodiscard]] std::span<const Collector* const> get_collectors();

/// Returns the collectors that a workload can name: those that do not disturb timing.
[[nodiscard]] std::span<const CollectorInfo> get_workload_collectors();

}  // namespace perfcheck
