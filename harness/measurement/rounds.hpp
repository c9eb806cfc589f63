#pragma once

#include <span>

#include "harness/measurement/workload_runner.hpp"

namespace perfcheck {

/// Adds runs to `trials`, one for each side in each round, until none needs another. A trial whose
/// candidate cannot be run is left with no runs and an error.
void run_rounds(std::span<Trial> trials, const Policy& policy, WorkloadRunner& runner);

}  // namespace perfcheck
