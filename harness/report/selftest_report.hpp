#pragma once

#include <span>

#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

/// Reports a `comparison` of a suite with itself. `noisiest_items` has an item or null for each
/// workload. The notes of each workload are hints for reducing its noise.
[[nodiscard]] Document make_selftest_report(const Comparison& comparison,
                                            std::span<const ItemComparison* const> noisiest_items);

}  // namespace perfcheck
