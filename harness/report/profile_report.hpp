#pragma once

#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

inline constexpr std::size_t default_max_profile_rows = 50;

/// Lists the items of each workload in `profiles` by descending duration, with optimization advice.
[[nodiscard]] Document make_profile_report(const Comparison& profiles,
                                           std::size_t max_rows = default_max_profile_rows);

}  // namespace perfcheck
