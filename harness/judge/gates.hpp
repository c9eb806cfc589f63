#pragma once

#include "harness/model/comparison.hpp"

namespace perfcheck {

/// Adds the violations of the workload's `gate` and `limit` settings to `comparison.items`, and an
/// error for each metric or kernel that they name and the runs lack. If `launch_counts_vary`,
/// launch counts are not gated.
void apply_gates(WorkloadComparison& comparison, bool launch_counts_vary, const Policy& policy);

}  // namespace perfcheck
