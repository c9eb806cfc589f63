// A Google Benchmark binary that uses <perfcheck/benchmark.hpp>. The CUDA runtime requires a real
// driver, so this file implements the header's runtime calls on the driver API.

#include <perfcheck/benchmark.hpp>

#include <cstdio>
#include <print>
#include <utility>

#include "tests/workloads/gpu.hpp"

// The unversioned symbol, which every driver exports.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end);

namespace {

constexpr int l2_bytes = 4 << 20;

cudaError_t last_error = cudaSuccess;

cudaError_t to_runtime_error(CUresult result) { return static_cast<cudaError_t>(result); }

workload::Gpu& get_gpu() {
  static workload::Gpu gpu;
  return gpu;
}

void time_kernel(benchmark::State& state, bool flush_l2) {
  const perfcheck::GpuTiming timing{.flush_l2 = flush_l2, .stream = get_gpu().get_stream()};
  workload::check_status(get_gpu().launch_kernel("set_up", 900'000));
  perfcheck::time_on_gpu(
      state, [](cudaStream_t) { workload::check_status(get_gpu().launch_kernel("saxpy", 50'000)); },
      timing);
}

void time_warm_cache(benchmark::State& state) { time_kernel(state, false); }
void time_cold_cache(benchmark::State& state) { time_kernel(state, true); }

void time_failing_launch(benchmark::State& state) {
  int launch_count = 0;
  const auto launch = [&](cudaStream_t) {
    if (++launch_count == 3) last_error = cudaErrorInvalidConfiguration;
  };
  perfcheck::time_on_gpu(state, launch, {.stream = get_gpu().get_stream()});
}

PERFCHECK_BENCHMARK(time_warm_cache)->Name("warm")->Iterations(10);
PERFCHECK_BENCHMARK(time_cold_cache)->Name("cold")->Iterations(10);
PERFCHECK_BENCHMARK(time_failing_launch)->Name("broken")->Iterations(10);

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return to_runtime_error(cuEventCreate(event, 0));
}
cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return to_runtime_error(cuEventRecord(event, stream));
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return to_runtime_error(cuEventSynchronize(event));
}
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return to_runtime_error(cuEventElapsedTime(ms, start, end));
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return to_runtime_error(cuStreamSynchronize(stream));
}
cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = l2_bytes;
  return attribute == cudaDevAttrL2CacheSize ? cudaSuccess : cudaErrorInvalidValue;
}
cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return to_runtime_error(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(memory), bytes));
}
cudaError_t cudaFree(void* /*memory*/) { return cudaSuccess; }
cudaError_t cudaMemsetAsync(void* memory, int /*value*/, std::size_t bytes, cudaStream_t stream) {
  std::println(stderr, "overwrote {} MiB", bytes >> 20U);
  return to_runtime_error(cuMemsetD8Async(reinterpret_cast<CUdeviceptr>(memory), 0, bytes, stream));
}
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "invalid configuration"; }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

BENCHMARK_MAIN();
