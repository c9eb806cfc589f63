#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/metric.hpp"
#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// The finding of one advice rule. In its text fields, `backticks` mark code.
struct Advice {
  std::string rule;
  std::string finding;
  std::string next_step;
  std::string command;  ///< A shell command for further investigation.
  /// Estimated saving per run, in a profile. The savings of an item sum to at most its duration.
  double saving_ns = 0;
  std::string kernel;  ///< For a total: the kernel that the finding is about, if any.

  bool operator==(const Advice&) const = default;
};

struct Answer {
  std::string question;
  std::string text;

  bool operator==(const Answer&) const = default;
};

struct Explanation {
  std::vector<Advice> advice;  ///< Best first.
  std::vector<Answer> answers;
  std::optional<Diagnostic> unexplained_reason;  ///< Why a regression has no advice.
  std::string command;  ///< A shell command for investigating such a regression.
};

enum class Bottleneck : std::uint8_t { compute, memory, latency };

[[nodiscard]] constexpr std::string_view get_name(Bottleneck bound) {
  constexpr auto names = std::to_array<std::string_view>({"compute", "memory", "latency"});
  return names[static_cast<std::size_t>(bound)];
}

/// A kernel below this percentage of both peak throughputs is latency-bound.
inline constexpr double latency_bound_sol_threshold = 60;

/// Returns what limits a kernel, or `std::nullopt` if `metrics` lacks the throughput counters.
[[nodiscard]] inline std::optional<Bottleneck> find_bottleneck(const Metrics& metrics) {
  const std::optional<double> compute = metrics[Metric::sol_sm];
  const std::optional<double> memory =
      std::max(metrics[Metric::sol_memory], metrics[Metric::sol_dram]);
  if (!compute || !memory) return std::nullopt;
  if (std::max(*compute, *memory) < latency_bound_sol_threshold) return Bottleneck::latency;
  return *compute > *memory ? Bottleneck::compute : Bottleneck::memory;
}

}  // namespace perfcheck
