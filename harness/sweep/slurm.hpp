#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "harness/config/gpu_pool.hpp"
#include "harness/sweep/task.hpp"

// A sweep through Slurm. The compute nodes must see the checkout and the program at the same paths.

namespace perfcheck {

/// Submits a job array for each GPU model and number of GPUs, and returns once every task has a
/// result or will get none. A task whose job is still in the queue from an earlier call is waited
/// for. Scripts and logs go into `directory`, whose name names the jobs. However this ends, it
/// cancels the jobs that are left.
void run_on_slurm(std::span<Task> tasks, const GpuPool& gpu_pool,
                  const std::filesystem::path& directory, ProgressSink& progress);

}  // namespace perfcheck
