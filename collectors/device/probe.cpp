// Times the two probe kernels on one GPU: perfcheck-probe ORDINAL
// Prints both durations in nanoseconds as the last line. It changes no GPU settings.

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <print>
#include <stdexcept>
#include <string>

#include "collectors/device/probe.ptx.hpp"
#include "collectors/device/symbols.hpp"

namespace perfcheck {
namespace {

constexpr unsigned threads_per_block = 256;
constexpr std::size_t copy_bytes = std::size_t{256} << 20U;  // Several times any L2 cache.
constexpr double warm_up_ns = 150e6;                         // Lets an idle GPU reach boost clocks.

/// Calls the driver symbol `name`, whose type is `Function`. Throws unless it succeeds.
template <typename Function, typename... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  Function* function = nullptr;
  const CUresult result = library != nullptr && bind_symbol(library, name, function)
                              ? function(arguments...)
                              : CUDA_ERROR_NOT_FOUND;
  if (result != CUDA_SUCCESS)
    throw std::runtime_error(std::string(name) + " returned " + std::to_string(result));
}

class ProbeRunner {
 public:
  explicit ProbeRunner(int ordinal) {
    CUdevice device = 0;
    CUcontext context = nullptr;
    call_driver<decltype(cuInit)>("cuInit", 0U);
    call_driver<decltype(cuDeviceGet)>("cuDeviceGet", &device, ordinal);
    call_driver<decltype(cuDeviceGetAttribute)>("cuDeviceGetAttribute", &multiprocessor_count_,
                                                CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    call_driver<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain", &context, device);
    call_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent", context);
    call_driver<decltype(cuModuleLoadData)>("cuModuleLoadData", &module_, embedded::probe_ptx);
    call_driver<decltype(cuMemAlloc)>("cuMemAlloc_v2", &memory_, 2 * copy_bytes);
    for (CUevent& event : events_)
      call_driver<decltype(cuEventCreate)>("cuEventCreate", &event, 0U);
  }

  double time_arithmetic_ns() {
    return time_kernel("perfcheck_probe_arithmetic",
                       8 * static_cast<unsigned>(multiprocessor_count_), 2);
  }
  double time_bandwidth_ns() {
    return time_kernel("perfcheck_probe_bandwidth", copy_bytes / 16 / threads_per_block, 10);
  }

 private:
  double time_kernel(const char* kernel, unsigned block_count, int launch_count) {
    CUfunction function = nullptr;
    call_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction", &function, module_, kernel);
    std::array<void*, 1> parameters{&memory_};
    // The first launch keeps the GPU busy while the host queues the ones that are timed.
    for (int i = 0; i <= launch_count; ++i) {
      call_driver<decltype(cuLaunchKernel)>("cuLaunchKernel", function, block_count, 1U, 1U,
                                            threads_per_block, 1U, 1U, 0U, nullptr,
                                            parameters.data(), nullptr);
      if (i == 0 || i == launch_count)
        call_driver<decltype(cuEventRecord)>("cuEventRecord", events_[i == 0 ? 0 : 1], nullptr);
    }
    float elapsed_ms = 0;
    call_driver<decltype(cuEventSynchronize)>("cuEventSynchronize", events_[1]);
    call_driver<decltype(cuEventElapsedTime)>("cuEventElapsedTime", &elapsed_ms, events_[0],
                                              events_[1]);
    if (!(elapsed_ms > 0)) throw std::runtime_error("the GPU's timer did not move");
    return 1e6 * elapsed_ms / launch_count;
  }

  int multiprocessor_count_ = 0;
  CUmodule module_ = nullptr;
  CUdeviceptr memory_ = 0;
  std::array<CUevent, 2> events_{};
};

double measure_median_ns(ProbeRunner& runner, double (ProbeRunner::*probe)()) {
  std::array<double, 7> durations_ns{};
  for (double& duration_ns : durations_ns) duration_ns = (runner.*probe)();
  std::ranges::sort(durations_ns);
  return durations_ns[durations_ns.size() / 2];
}

}  // namespace
}  // namespace perfcheck

int main(int argc, char** argv) {
  using perfcheck::ProbeRunner;
  try {
    ProbeRunner runner(argc == 2 ? std::stoi(argv[1]) : 0);
    for (double busy_ns = 0; busy_ns < perfcheck::warm_up_ns;)
      busy_ns += 3 * runner.time_arithmetic_ns();
    const double arithmetic_ns = measure_median_ns(runner, &ProbeRunner::time_arithmetic_ns);
    std::println("{:.0f} {:.0f}", arithmetic_ns,
                 measure_median_ns(runner, &ProbeRunner::time_bandwidth_ns));
    return 0;
  } catch (const std::exception& error) {
    std::println(stderr, "{}", error.what());
    return 1;
  }
}
