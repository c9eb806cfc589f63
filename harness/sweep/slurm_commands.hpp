#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "harness/config/gpu_pool.hpp"
#include "harness/sweep/task.hpp"

// sbatch, squeue and scancel. Scripts and logs go into `directory`, whose name names the jobs.

namespace perfcheck {

struct JobState {
  std::string state;
  std::string reason;
};

/// By the id of each job.
using JobQueue = std::map<std::string, JobState>;

/// Submits `tasks`, which all need the same model and number of GPUs, and returns the id of their
/// job array. Throws a measurement error.
[[nodiscard]] std::string submit_array(std::span<Task* const> tasks, const GpuModel& model,
                                       const std::filesystem::path& directory);

/// Returns the id of the job that runs task `index` of `array`, such as "1234_5".
[[nodiscard]] std::string format_job_id(const std::string& array, std::size_t index);
[[nodiscard]] std::filesystem::path get_log_file(const std::string& job,
                                                 const std::filesystem::path& directory);

/// Returns true if any process has tried to submit from `directory`.
[[nodiscard]] bool has_submitted(const std::filesystem::path& directory);

/// Returns the jobs submitted from `directory`. Throws a measurement error if squeue fails.
[[nodiscard]] JobQueue read_queue(const std::filesystem::path& directory);

/// Cancels the jobs submitted from `directory`. A failure is only reported to `progress`.
void cancel_jobs(const std::filesystem::path& directory, ProgressSink& progress);

}  // namespace perfcheck
