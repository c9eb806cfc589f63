#pragma once

#include <optional>
#include <vector>

#include "harness/model/comparison.hpp"

// Diagnosis of run-to-run noise.

namespace perfcheck {

/// Returns a hint if the `log_durations` of `item` form two clusters that differ by more than the
/// fraction `min_gap`.
[[nodiscard]] std::optional<Diagnostic> find_bimodality_hint(std::vector<double> log_durations,
                                                             const Item& item, double min_gap);

/// Returns the item with the largest minimum detectable slowdown among those that take a
/// significant fraction of the time of `workload`, or null if no item was compared.
[[nodiscard]] const ItemComparison* find_noisiest_item(const WorkloadComparison& workload);

/// Returns hints on how to detect smaller slowdowns in `workload`, most relevant first.
[[nodiscard]] std::vector<Diagnostic> make_noise_hints(const WorkloadComparison& workload,
                                                       const Policy& policy);

}  // namespace perfcheck
