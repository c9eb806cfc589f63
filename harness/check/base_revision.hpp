#pragma once

#include <string>
#include <vector>

#include "harness/base/references.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct BaseRevisionOptions {
  std::string config;
  std::vector<std::string> patterns;  ///< Names or glob patterns; all workloads if empty.
  BaseOptions base;
  std::string machine_key;  ///< If set, only this machine's baselines count.
};

/// `perfcheck base`: returns the commit that a check would build as the base. If the workloads have
/// different ones, it warns and returns the latest.
[[nodiscard]] std::string find_base_revision(const BaseRevisionOptions& options,
                                             ProgressSink& progress);

}  // namespace perfcheck
