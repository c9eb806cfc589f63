#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "collectors/device/device.hpp"
#include "harness/model/run.hpp"

namespace perfcheck {

/// Samples the clocks and throttle reasons of `devices` before, during and after one run.
///
/// Concurrent processes are counted only just before and just after the run, when the workload has
/// no processes. Distinguishing them by process ID would not work in a container.
class GpuMonitor {
 public:
  explicit GpuMonitor(std::span<const Device> devices);

  /// Takes a sample unless the previous one is less than 250 ms old.
  void sample_if_due();

  /// Sets the conditions, driver version and power limit of `run` from the GPUs that it used.
  void finish_run(Run& run);

 private:
  void take_sample(bool should_count_processes);

  std::span<const Device> devices_;
  std::vector<Conditions> conditions_;
  std::chrono::steady_clock::time_point last_sample_time_;
};

/// Merges `other` into `merged`: the union of the throttle reasons, the lowest throttled clock, and
/// the maximum of the clocks, process counts and probe durations.
void merge_conditions(Conditions& merged, const Conditions& other);

}  // namespace perfcheck
