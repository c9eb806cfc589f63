#pragma once

#include <cuda.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// CUDA helpers for test workloads. They use the driver API, so that the same programs run on a GPU
// and on the fake driver.

namespace workload {

/// Exits with status 1 unless `result` is `CUDA_SUCCESS`.
void check_status(CUresult result);

/// Sleeps for `duration`. On the fake driver, advances the simulated clock instead.
void stall_host(std::chrono::nanoseconds duration);

/// Per-thread CUDA state. CUDA is initialized on first use, so the process can fork before that.
class Gpu {
 public:
  int device = 0;
  unsigned grid = 1;
  unsigned block = 128;
  unsigned shared_bytes = 0;
  unsigned register_count = 32;  ///< An upper limit on a GPU; exact on the fake driver.
  unsigned local_bytes = 0;      ///< Local array size for kernels loaded afterwards.
  CUgraph graph = nullptr;       ///< The graph from which `executable` was instantiated.
  CUgraphExec executable = nullptr;
  unsigned graph_flags = 0;
  std::string api = "plain";  ///< Or "ex", "ptsz" or "cooperative".

  CUcontext get_context() { return get_device_state().context; }
  CUstream get_stream();
  CUdeviceptr get_memory();

  /// Launches a kernel named `name` that busy-waits for `ns` nanoseconds.
  CUresult launch_kernel(const std::string& name, std::uint64_t ns);
  CUfunction get_function(const std::string& name);
  void unload_modules();
  void reset_device();

  static constexpr std::size_t memory_size = std::size_t{16} << 20U;

 private:
  struct DeviceState {
    CUcontext context = nullptr;
    CUstream stream = nullptr;
    CUdeviceptr memory = 0;
    std::map<std::string, CUfunction> functions;
    std::vector<CUmodule> modules;
  };

  DeviceState& get_device_state();

  std::map<int, DeviceState> devices_;
};

}  // namespace workload
