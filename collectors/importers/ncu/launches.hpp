#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "collectors/importers/ncu/counters.hpp"
#include "collectors/importers/profile.hpp"

namespace perfcheck::ncu {

/// One Nsight Compute result, independent of the file format.
struct Launch {
  std::string name;
  Shape stated_shape;
  double invocation_count = 1;  ///< Above 1 in a summary, where the counters are means.
  std::int64_t process = 0;
  std::int64_t device = 0;
  std::string gpu_name;
  CounterValues values = make_empty_values();
};

using LaunchSink = std::function<void(const Launch&)>;

/// Calls `read_launches` and aggregates the launches that it passes to its sink.
[[nodiscard]] Profile aggregate_launches(
    const std::string& origin, const std::function<void(const LaunchSink&)>& read_launches);

}  // namespace perfcheck::ncu
