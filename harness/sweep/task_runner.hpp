#pragma once

#include <filesystem>
#include <string>

#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct SweepTaskOptions {
  std::filesystem::path directory;  ///< Of the sweep's attempt.
  std::string workload;
  std::string gpu;
};

/// `perfcheck sweep-task`, which a sweep starts for each cell: measures it, and writes its result.
void run_sweep_task(const SweepTaskOptions& options, ProgressSink& progress);

}  // namespace perfcheck
