#include "harness/serialization/conditions_schema.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace perfcheck {
namespace {

constexpr auto condition_columns =
    std::to_array<std::pair<std::string_view, double Conditions::*>>({
        {"sm_clock_mhz", &Conditions::sm_clock_mhz},
        {"throttled_clock_mhz", &Conditions::throttled_clock_mhz},
        {"memory_clock_mhz", &Conditions::memory_clock_mhz},
        {"other_processes", &Conditions::other_process_count},
        {"arithmetic_probe_ns", &Conditions::arithmetic_probe_ns},
        {"bandwidth_probe_ns", &Conditions::bandwidth_probe_ns},
        {"host_load", &Conditions::host_load},
    });

}  // namespace

void write_conditions(json::object& recording, std::span<const Run> runs) {
  json::object tree(recording.storage());
  for (const auto& [key, field] : condition_columns) {
    // NOLINTNEXTLINE(modernize-type-traits): there is no trait here.
    if (std::ranges::none_of(runs, [&](const Run& run) { return run.conditions.*field > 0; }))
      continue;
    json::array& values = tree[key].emplace_array();
    for (const Run& run : runs) values.emplace_back(run.conditions.*field);
  }
  if (std::ranges::any_of(runs, [](const Run& run) { return run.conditions.throttle_mask != 0; })) {
    json::array& values = tree["throttled"].emplace_array();
    for (const Run& run : runs)
      values.emplace_back(format_throttle_reasons(run.conditions.throttle_mask));
  }
  if (!tree.empty()) recording["conditions"] = std::move(tree);
}

void read_conditions(const Fields& recording, std::span<Run> runs) {
  if (!recording.has_key("conditions")) return;
  const Fields tree = recording.get_object("conditions");
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Conditions& conditions = runs[i].conditions;
    for (const auto& [key, field] : condition_columns) {
      if (tree.has_key(key)) conditions.*field = tree.get_number(key, i);
    }
    if (!tree.has_key("throttled")) continue;
    const json::value* names = tree.get_array("throttled").if_contains(i);
    if (names == nullptr || !names->is_string()) tree.reject({"schema.invalid_throttle_column"});
    for (const ThrottleReason& reason : throttle_reasons) {
      if (names->get_string().find(reason.name) != json::string::npos)
        conditions.throttle_mask |= reason.bit;
    }
  }
}

}  // namespace perfcheck
