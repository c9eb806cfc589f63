#pragma once

#include <string>
#include <vector>

#include "harness/model/comparison.hpp"

namespace perfcheck {

struct MergeOptions {
  std::string config;
  std::vector<std::string> files;  ///< Saved results; the last check's if empty.
  bool is_whole_sweep = false;     ///< Expect every workload on every configured GPU model.
  /// An empty file or a missing last result, as an aborted check leaves, is an incomplete result
  /// instead of an input error.
  bool allows_aborted_check = false;
};

/// `perfcheck report`: returns the saved results as one. A workload that another shard or GPU model
/// should have added is reported as missing.
[[nodiscard]] Comparison merge_results(const MergeOptions& options);

}  // namespace perfcheck
