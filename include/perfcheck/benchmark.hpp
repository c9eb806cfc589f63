#pragma once

// GPU timing for Google Benchmark. It needs C++17, the CUDA runtime and the NVTX headers.
//
//   void scale(benchmark::State& state) {
//     perfcheck::time_on_gpu(state, [&](cudaStream_t stream) { kernel<<<n, 256, 0, stream>>>(x);
//     });
//   }
//   PERFCHECK_BENCHMARK(scale)->Arg(1 << 20);

#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

/// Registers a case that calls `time_on_gpu`. Plain `BENCHMARK` would report host time instead.
#define PERFCHECK_BENCHMARK(...) BENCHMARK(__VA_ARGS__)->UseManualTime()

namespace perfcheck {

struct GpuTiming {
  bool flush_l2 = false;  ///< Evict the L2 cache before each iteration; not timed.
  cudaStream_t stream = nullptr;
  std::string label;  ///< The NVTX range name; defaults to the case name.
};

namespace detail {

struct CudaError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check_cuda_status(cudaError_t result, const char* operation) {
  if (result != cudaSuccess)
    throw CudaError(std::string(operation) + " failed: " + cudaGetErrorString(result));
}

using Event = std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)>;

inline Event create_event() {
  cudaEvent_t event = nullptr;
  check_cuda_status(cudaEventCreate(&event), "creating an event");
  return {event, cudaEventDestroy};
}

/// Evicts the current device's L2 cache by overwriting a buffer. Does nothing unless `is_enabled`.
class L2Flusher {
 public:
  explicit L2Flusher(bool is_enabled) {
    if (!is_enabled) return;
    int device = 0;
    int cache_bytes = 0;
    check_cuda_status(cudaGetDevice(&device), "querying the current device");
    check_cuda_status(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, device),
                      "querying the L2 cache size");
    // Eviction is not strictly LRU, so a buffer of `cache_bytes` would not evict every line.
    bytes_ = 2 * static_cast<std::size_t>(cache_bytes);
    void* memory = nullptr;
    check_cuda_status(cudaMalloc(&memory, bytes_), "allocating the L2 flush buffer");
    memory_.reset(memory);
  }

  void flush_cache(cudaStream_t stream) const {
    if (memory_)
      check_cuda_status(cudaMemsetAsync(memory_.get(), 0, bytes_, stream), "flushing L2");
  }

 private:
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
  std::size_t bytes_ = 0;
};

/// An NVTX range in the domain "perfcheck".
class ScopedRange {
 public:
  explicit ScopedRange(const std::string& name) {
    nvtxEventAttributes_t attributes{};
    attributes.version = NVTX_VERSION;
    attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
    attributes.message.ascii = name.c_str();
    nvtxDomainRangePushEx(get_domain(), &attributes);
  }
  ScopedRange(const ScopedRange&) = delete;
  ScopedRange& operator=(const ScopedRange&) = delete;
  ~ScopedRange() { nvtxDomainRangePop(get_domain()); }

 private:
  static nvtxDomainHandle_t get_domain() {
    static auto* const handle = nvtxDomainCreateA("perfcheck");
    return handle;
  }
};

}  // namespace detail

/// Runs the benchmark loop of `state`. `launch(stream)` must enqueue one iteration's work on
/// `stream`. It is called once before the loop, untimed, to exclude kernel loading. On a CUDA
/// error, the case reports an error instead of a time.
template <typename Launch>
void time_on_gpu(benchmark::State& state, Launch&& launch, const GpuTiming& timing = {}) {
  using detail::check_cuda_status;
  try {
    const detail::Event start = detail::create_event();
    const detail::Event stop = detail::create_event();
    const detail::L2Flusher flusher(timing.flush_l2);
    const std::string name = timing.label.empty() ? state.name() : timing.label;
    launch(timing.stream);
    check_cuda_status(cudaGetLastError(), "the setup or the first launch");
    check_cuda_status(cudaStreamSynchronize(timing.stream), "the first launch");

    while (state.KeepRunning()) {
      flusher.flush_cache(timing.stream);
      {
        const detail::ScopedRange range(name);
        check_cuda_status(cudaEventRecord(start.get(), timing.stream), "recording an event");
        launch(timing.stream);
        check_cuda_status(cudaEventRecord(stop.get(), timing.stream), "recording an event");
      }
      check_cuda_status(cudaGetLastError(), "a launch");
      check_cuda_status(cudaEventSynchronize(stop.get()), "a launch");
      float milliseconds = 0;
      check_cuda_status(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()),
                        "querying the elapsed time");
      state.SetIterationTime(static_cast<double>(milliseconds) / 1e3);
    }
  } catch (const detail::CudaError& error) {
    state.SkipWithError(error.what());
  }
}

}  // namespace perfcheck
