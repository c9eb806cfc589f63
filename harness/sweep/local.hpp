#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/config/suite.hpp"
#include "harness/sweep/task.hpp"

// A sweep over the GPUs of this host.

namespace perfcheck {

struct HostGpu {
  std::string key;
  std::string selector;  ///< Its entry in CUDA_VISIBLE_DEVICES.
};

struct HostGpus {
  std::vector<HostGpu> gpus;
  std::optional<Diagnostic> error;  ///< Why there are no GPUs.
};

/// Returns the entries that select the first `count` devices, given that CUDA_VISIBLE_DEVICES is
/// `visible`. An empty `visible` means that it is unset.
[[nodiscard]] std::vector<std::string> list_gpu_selectors(const std::string& visible,
                                                          std::size_t count);

/// Returns the GPUs that a workload would see after the `setup` of `suite`.
[[nodiscard]] HostGpus list_host_gpus(const Suite& suite);

/// Runs up to `max_jobs` of `tasks` concurrently, longest first, each on GPUs of its own. A task
/// that uses no GPU runs alone. Ctrl-C ends them all.
void run_locally(std::span<Task> tasks, const HostGpus& host, std::size_t max_jobs,
                 ProgressSink& progress);

}  // namespace perfcheck
