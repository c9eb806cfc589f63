#pragma once

#include <vector>

#include "harness/config/section.hpp"
#include "harness/model/workload.hpp"

namespace perfcheck {

/// Returns the workloads that the `[[workload]]` table `section` declares, one for each combination
/// of its matrix values.
[[nodiscard]] std::vector<Workload> read_workloads(const Section& section,
                                                   std::span<const CollectorInfo> collectors);

}  // namespace perfcheck
