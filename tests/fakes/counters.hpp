#pragma once

#include <map>
#include <string>
#include <string_view>

namespace fake {

/// The values that Nsight Compute measured for one real kernel, by counter name.
using CounterProfile = std::map<std::string, double, std::less<>>;

/// Returns the row `name` of tests/recordings/counters.tsv, or the row `copy` if there is none.
[[nodiscard]] const CounterProfile& get_counter_profile(std::string_view name);

}  // namespace fake
