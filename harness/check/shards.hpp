#pragma once

#include <span>
#include <vector>

#include "harness/store/baselines.hpp"

namespace perfcheck {

/// Returns how long one run of each workload took when its baselines in `source` were recorded. A
/// workload without a baseline gets the mean of the others.
[[nodiscard]] std::vector<double> estimate_run_durations(const BaselineSource& source,
                                                         std::span<const Workload> workloads);

/// Returns a shard index for each of `seconds`, such that the shards take about equally long.
[[nodiscard]] std::vector<std::size_t> assign_shards(std::span<const double> seconds,
                                                     std::size_t shard_count);

}  // namespace perfcheck
