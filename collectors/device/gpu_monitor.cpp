#include "collectors/device/gpu_monitor.hpp"

#include <algorithm>

#include "collectors/device/identity.hpp"
#include "collectors/device/nvml.hpp"

namespace perfcheck {
namespace {

constexpr std::chrono::milliseconds sampling_interval{250};

}  // namespace

void merge_conditions(Conditions& merged, const Conditions& other) {
  merged.throttle_mask |= other.throttle_mask;
  if (const double mhz = other.throttled_clock_mhz;
      mhz > 0 && (merged.throttled_clock_mhz == 0 || mhz < merged.throttled_clock_mhz))
    merged.throttled_clock_mhz = mhz;
  for (const auto field :
       {&Conditions::sm_clock_mhz, &Conditions::memory_clock_mhz, &Conditions::other_process_count,
        &Conditions::arithmetic_probe_ns, &Conditions::bandwidth_probe_ns}) {
    merged.*field = std::max(merged.*field, other.*field);
  }
}

GpuMonitor::GpuMonitor(std::span<const Device> devices)
    : devices_(devices), conditions_(devices.size()) {
  take_sample(true);
}

void GpuMonitor::take_sample(bool should_count_processes) {
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    Conditions current = query_gpu_conditions(devices_[i]);
    if (should_count_processes) current.other_process_count = count_gpu_processes(devices_[i]);
    merge_conditions(conditions_[i], current);
  }
  last_sample_time_ = std::chrono::steady_clock::now();
}

void GpuMonitor::sample_if_due() {
  if (std::chrono::steady_clock::now() - last_sample_time_ >= sampling_interval) take_sample(false);
}

void GpuMonitor::finish_run(Run& run) {
  if (run.device_uuids.empty()) return;
  take_sample(true);
  run.machine.driver = query_driver_version();
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    if (!std::ranges::contains(run.device_uuids, format_uuid(devices_[i]))) continue;
    merge_conditions(run.conditions, conditions_[i]);
    run.machine.power_limit_w =
        std::max(run.machine.power_limit_w, query_power_limit_w(devices_[i]));
  }
}

}  // namespace perfcheck
