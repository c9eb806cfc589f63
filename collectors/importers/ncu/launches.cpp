#include "collectors/importers/ncu/launches.hpp"

#include <map>

#include "collectors/aggregation/aggregator.hpp"
#include "collectors/aggregation/demangling.hpp"
#include "collectors/device/identity.hpp"
#include "harness/model/kernel_name.hpp"

namespace perfcheck::ncu {
namespace {

struct UntimedLaunches {
  double launch_count = 0;
  std::string first_name;
};

Diagnostic describe_untimed_launches(const UntimedLaunches& untimed, double launch_count,
                                     const std::string& origin) {
  if (untimed.launch_count == launch_count) return {"import.no_durations", {{"origin", origin}}};
  return {"import.untimed_ncu_launches",
          {{"origin", origin},
           {"untimed_count", untimed.launch_count},
           {"launch_count", launch_count},
           {"kernel", strip_parameters(untimed.first_name)}}};
}

}  // namespace

Profile aggregate_launches(const std::string& origin,
                           const std::function<void(const LaunchSink&)>& read_launches) {
  Aggregator aggregator;
  NameTable names;
  std::map<std::int64_t, std::string> gpu_names;
  UntimedLaunches untimed;
  double launch_count = 0;
  read_launches([&](const Launch& launch) {
    const std::optional<double> duration_ns = find_duration_ns(launch.values);
    const Shape shape = compute_shape(launch.values, launch.stated_shape);
    launch_count += launch.invocation_count;
    if (!duration_ns) {
      if (untimed.launch_count == 0)
        untimed.first_name = demangle_symbols({launch.name}, origin).front();
      untimed.launch_count += launch.invocation_count;
    }
    const Metrics metrics = compute_metrics(launch.values);
    const bool is_failed = compute_volume(launch.stated_shape.block) > 0;
    // A failed launch has no shape. Adding it would merge the shapes of the successful launches.
    if (!duration_ns && shape == Shape{} && (is_failed || !metrics.has_counters())) return;
    if (!launch.gpu_name.empty()) gpu_names.emplace(launch.device, launch.gpu_name);
    aggregator.add_launches(
        names.intern_name(launch.name), {.device = launch.device}, shape, launch.invocation_count,
        duration_ns ? std::optional(*duration_ns * launch.invocation_count) : std::nullopt,
        metrics);
  });

  Profile profile{.is_replayed = true};
  Run& run = profile.runs.emplace_back(
      std::move(aggregator)
          .to_run(
              origin, [&](std::int64_t id) { return names[id]; },
              [&](DeviceLocation location) {
                return GpuDescription{location.device,
                                      make_device_from_model(gpu_names[location.device])};
              }));
  for (Item& item : run.items) {
    if (item.metrics.has_counters()) item.counter_source = CounterSource::ncu;
  }
  if (untimed.launch_count > 0)
    profile.missing_durations.push_back(describe_untimed_launches(untimed, launch_count, origin));
  return profile;
}

}  // namespace perfcheck::ncu
