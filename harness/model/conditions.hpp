#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "harness/util/diagnostic.hpp"

namespace perfcheck {

struct ThrottleReason {
  std::uint64_t bit;  ///< NVML's bit for this reason.
  std::string_view name;
  /// False for the power cap, which a heavy kernel reaches on every run as part of its normal
  /// speed.
  bool is_disturbance;
};

inline constexpr auto throttle_reasons = std::to_array<ThrottleReason>({
    {0x04, "power cap", false},
    {0x08, "hardware slowdown", true},
    {0x20, "software thermal slowdown", true},
    {0x40, "hardware overheating", true},
    {0x80, "power brake", true},
});

/// The state of the GPUs during one run; with several, the worst value of each field. Zero means
/// unknown.
struct Conditions {
  double sm_clock_mhz = 0;         ///< The highest sample.
  double throttled_clock_mhz = 0;  ///< The lowest sample while throttled; idling does not count.
  double memory_clock_mhz = 0;
  std::uint64_t throttle_mask = 0;  ///< Bits of `throttle_reasons`.
  double other_process_count = 0;
  double arithmetic_probe_ns = 0;  ///< The latest durations of the two fixed probe kernels.
  double bandwidth_probe_ns = 0;
  double host_load = 0;  ///< For a CPU benchmark: other processes' runnable threads per core.

  /// Returns the throttled SM clock if the run was throttled, and otherwise the highest SM clock.
  [[nodiscard]] double get_effective_clock_mhz() const {
    return throttled_clock_mhz > 0 ? throttled_clock_mhz : sm_clock_mhz;
  }

  bool operator==(const Conditions&) const = default;
};

/// Returns the names of the reasons in `bits`, as in "power cap, power brake".
[[nodiscard]] std::string format_throttle_reasons(std::uint64_t bits);

/// Returns the throttle reasons and concurrent processes that may have slowed a run, if any.
[[nodiscard]] std::optional<Diagnostic> find_disturbance(const Conditions& conditions);

}  // namespace perfcheck
