#include "collectors/device/occupancy.hpp"

#include <cuda_occupancy.h>

#include <cmath>

namespace perfcheck {
namespace {

double round_to_four_decimals(double value) { return std::round(value * 1e4) / 1e4; }

/// Returns false if `device` or `resources` could overflow the `int` arithmetic of the occupancy
/// calculator. Values from a profile file are arbitrary.
bool is_in_calculator_range(const Device& device, const LaunchResources& resources) {
  const auto are_below = [](std::int64_t bound, std::initializer_list<std::int64_t> values) {
    return std::ranges::all_of(values,
                               [&](std::int64_t value) { return value >= 0 && value < bound; });
  };
  return are_below(1 << 12, {resources.register_count, device.max_threads_per_block,
                             resources.carveout_percent + std::int64_t{1}}) &&
         are_below(1 << 24,
                   {resources.static_shared_bytes, resources.dynamic_shared_bytes,
                    device.max_threads_per_multiprocessor, device.registers_per_block,
                    device.registers_per_multiprocessor, device.shared_bytes_per_block,
                    device.opt_in_shared_bytes_per_block, device.shared_bytes_per_multiprocessor,
                    device.reserved_shared_bytes_per_block});
}

cudaOccResult compute_blocks_per_multiprocessor(const Device& device, int thread_count,
                                                const LaunchResources& resources) {
  cudaOccDeviceProp properties;
  properties.computeMajor = device.compute_major;
  properties.computeMinor = device.compute_minor;
  properties.maxThreadsPerBlock = device.max_threads_per_block;
  properties.maxThreadsPerMultiprocessor = device.max_threads_per_multiprocessor;
  properties.regsPerBlock = device.registers_per_block;
  properties.regsPerMultiprocessor = device.registers_per_multiprocessor;
  properties.warpSize = warp_size;
  properties.numSms = device.multiprocessor_count;
  properties.sharedMemPerBlock = static_cast<std::size_t>(device.shared_bytes_per_block);
  properties.sharedMemPerBlockOptin =
      static_cast<std::size_t>(device.opt_in_shared_bytes_per_block);
  properties.sharedMemPerMultiprocessor =
      static_cast<std::size_t>(device.shared_bytes_per_multiprocessor);
  properties.reservedSharedMemPerBlock =
      static_cast<std::size_t>(device.reserved_shared_bytes_per_block);

  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = device.max_threads_per_block;
  function.numRegs = static_cast<int>(resources.register_count);
  function.sharedSizeBytes = resources.static_shared_bytes;
  function.numBlockBarriers = 1;
  // The kernel ran, so it had opted in to the shared memory that it used. Without this setting the
  // calculator returns zero blocks above 48 KiB.
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = resources.dynamic_shared_bytes;

  cudaOccDeviceState state;
  state.carveoutConfig = resources.carveout_percent;

  cudaOccResult result{};
  const cudaOccError error = cudaOccMaxActiveBlocksPerMultiprocessor(
      &result, &properties, &function, &state, thread_count, resources.dynamic_shared_bytes);
  return error == CUDA_OCC_SUCCESS ? result : cudaOccResult{};
}

}  // namespace

Metrics compute_launch_metrics(const Device& device, const Shape& shape,
                               const LaunchResources& resources) {
  Metrics metrics;
  metrics.set(Metric::registers, resources.register_count);
  metrics.set(Metric::shared_memory,
              resources.static_shared_bytes + resources.dynamic_shared_bytes);
  if (resources.local_bytes_per_thread >= 0)
    metrics.set(Metric::local_memory, resources.local_bytes_per_thread);
  if (device.multiprocessor_count > 0)
    metrics.set(Metric::multiprocessors, device.multiprocessor_count);

  const double thread_count = compute_volume(shape.block);
  if (thread_count < 1 || thread_count > device.max_threads_per_block ||
      !is_in_calculator_range(device, resources))
    return metrics;
  const cudaOccResult blocks =
      compute_blocks_per_multiprocessor(device, static_cast<int>(thread_count), resources);
  const double resident_block_count = blocks.activeBlocksPerMultiprocessor;
  if (resident_block_count <= 0) return metrics;
  const auto compute_occupancy = [&](double block_count) {
    const double lane_count = block_count * std::ceil(thread_count / warp_size) * warp_size;
    return std::min(
        round_to_four_decimals(100 * lane_count / device.max_threads_per_multiprocessor), 100.0);
  };
  metrics.set(Metric::theoretical_occupancy, compute_occupancy(resident_block_count));
  metrics.set(Metric::register_limit, compute_occupancy(blocks.blockLimitRegs));
  metrics.set(Metric::shared_memory_limit, compute_occupancy(blocks.blockLimitSharedMem));
  metrics.set(Metric::waves,
              round_to_four_decimals(compute_volume(shape.grid) /
                                     (resident_block_count * device.multiprocessor_count)));
  return metrics;
}

}  // namespace perfcheck
