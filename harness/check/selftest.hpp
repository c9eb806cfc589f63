#pragma once

#include <string>
#include <vector>

#include "harness/model/comparison.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct SelftestOptions {
  std::string config;
  std::vector<std::string> patterns;  ///< Names or glob patterns; all workloads if empty.
  bool skips_build = false;
};

struct SelftestResult {
  Comparison comparison;  ///< A workload's notes say what would reduce its noise.
  /// For each workload, its noisiest item in `comparison`, or null.
  std::vector<const ItemComparison*> noisiest_items;
};

/// `perfcheck selftest`: checks the suite against itself.
[[nodiscard]] SelftestResult run_selftest(const SelftestOptions& options, ProgressSink& progress);

}  // namespace perfcheck
