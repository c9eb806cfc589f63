#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "harness/model/metric.hpp"

namespace perfcheck {

/// A set of the metric table's sources.
class SourceSet {
 public:
  constexpr SourceSet(std::initializer_list<MetricSource> sources) {
    for (const MetricSource source : sources) bits_ |= 1U << std::to_underlying(source);
  }

  [[nodiscard]] constexpr bool contains(MetricSource source) const {
    return ((bits_ >> std::to_underlying(source)) & 1U) != 0;
  }

 private:
  std::uint32_t bits_ = 0;
};

/// What a collector declares about itself. Code outside the collector depends only on this.
struct CollectorInfo {
  std::string_view name;  ///< The value of a workload's `collector` key.
  SourceSet sources;      ///< It yields the metrics that have these sources in the metric table.
  /// No workload can name it. It gets a run of its own, for the kernels that a trace selected.
  bool disturbs_timing = false;
  bool is_fallback = false;        ///< It runs after the other collectors that disturb timing.
  bool requires_gpu = false;       ///< It fails unless the workload launches a kernel.
  bool reads_output_file = false;  ///< The command must write its results to `{output}`.

  /// Returns true if it traces the workload, so that trace filters and counter runs apply.
  [[nodiscard]] constexpr bool is_tracing() const { return sources.contains(MetricSource::trace); }
};

inline constexpr CollectorInfo default_collector{
    .name = "cupti", .sources = {MetricSource::trace}, .requires_gpu = true};

}  // namespace perfcheck
