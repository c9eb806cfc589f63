#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "harness/model/metric.hpp"
#include "harness/model/shape.hpp"

// Selects the Nsight Compute values to import and converts them to metrics.

namespace perfcheck::ncu {

/// The index of an imported counter in `CounterValues`.
using CounterIndex = std::size_t;

/// One launch's counters in base units, indexed by `CounterIndex`; NaN where absent.
using CounterValues = std::vector<double>;

inline constexpr std::string_view gpu_name_attribute = "device__attribute_display_name";

[[nodiscard]] CounterValues make_empty_values();

/// Returns the index for `name`, which is a counter name, a label of any ncu release, or `Label
/// (counter)`. Returns `std::nullopt` if that counter is not imported.
[[nodiscard]] std::optional<CounterIndex> find_counter_index(std::string_view name,
                                                             std::string_view unit);
[[nodiscard]] bool is_duration(CounterIndex index);

[[nodiscard]] std::optional<double> find_duration_ns(const CounterValues& values);
[[nodiscard]] std::optional<double> find_device_index(const CounterValues& values);
[[nodiscard]] Metrics compute_metrics(const CounterValues& values);

/// Returns the launch shape from the launch statistics in `values` and from `stated_shape`, the
/// shape printed beside the kernel name, whose grid counted threads until ncu 2020.2. Returns zeros
/// if neither is known.
[[nodiscard]] Shape compute_shape(const CounterValues& values, Shape stated_shape);

}  // namespace perfcheck::ncu
