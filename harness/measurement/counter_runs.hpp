#pragma once

#include "harness/measurement/counter_selection.hpp"
#include "harness/measurement/workload_runner.hpp"

// Adding hardware counters to the runs of a trial. `judged` is the trial's latest comparison.

namespace perfcheck {

/// Reads the counters of the kernels that `coverage` selects. Returns false if it selects none.
bool add_counters(Trial& trial, const WorkloadComparison& judged, WorkloadRunner& runner,
                  Coverage coverage);

/// If the base build is used, gives it the counters that the candidate has: from the baseline for
/// a kernel whose duration is unchanged since then, and otherwise from a counter run.
void add_base_counters(Trial& trial, const WorkloadComparison& judged, WorkloadRunner& runner);

/// Reads again each counter that violated a gate or limit, and replaces its value, so that only a
/// repeated violation fails. Returns false if there is none.
bool repeat_failed_counters(Trial& trial, const WorkloadComparison& judged, WorkloadRunner& runner);

}  // namespace perfcheck
