#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/workload.hpp"

// The GPU models that a sweep runs a suite on, and the Slurm settings that allocate them.

namespace perfcheck {

class Section;

struct GpuModel {
  std::string name;   ///< Hyphen-separated tokens of a GPU key: "h100" matches h100-80gb-hbm3.
  std::string setup;  ///< Runs after the suite's `setup` before every run, but not before a build.
  std::string gres;   ///< The Slurm generic resource, without the count: "gpu:h100".
  std::vector<std::string> sbatch_options;
};

struct GpuPool {
  std::vector<GpuModel> models;
  bool uses_slurm = false;
  std::chrono::nanoseconds queue_timeout =
      std::chrono::hours(12);  ///< How long a job may stay queued.
};

/// Returns true if the model `name` matches the GPU `key`. The name of a whole GPU never matches
/// one of its MIG instances.
[[nodiscard]] bool matches_gpu_key(std::string_view name, std::string_view key);

/// Returns the name of the model in `pool` that matches the GPU `key`, or `key` if none does.
[[nodiscard]] std::string get_gpu_model_name(const GpuPool& pool, const std::string& key);

/// Returns true if `workload.models` allows `gpu`, which is a GPU key or a model name.
[[nodiscard]] bool can_run_on_gpu(const Workload& workload, std::string_view gpu);

/// Reads [[gpu]] and [slurm] from `top_level`.
[[nodiscard]] GpuPool read_gpu_pool(const Section& top_level);

/// Throws unless each of `workload.models` is in `pool`. `section` declares `workload`.
void validate_workload_models(const Section& section, const Workload& workload,
                              const GpuPool& pool);

}  // namespace perfcheck
