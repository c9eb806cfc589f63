#include "tests/workloads/gpu.hpp"

#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <print>
#include <thread>
#include <utility>

extern "C" decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;

namespace workload {
namespace {

std::string declare_local_array(unsigned bytes) {
  if (bytes == 0) return {};
  // An index that is known only at run time keeps the array out of registers.
  return ".local .align 4 .b8 array[" + std::to_string(bytes) + R"(];
  .reg .u32 %index, %address;
  mov.u32 %index, %ctaid.y;
  mov.u32 %address, array;
  add.u32 %address, %address, %index;
  st.volatile.local.u32 [%address], %index;
)";
}

std::string generate_spin_kernel_ptx(const std::string& name, unsigned register_count,
                                     unsigned local_bytes) {
  return ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry " + name +
         "(.param .u64 ns) .maxnreg " + std::to_string(register_count) + "\n{\n" +
         declare_local_array(local_bytes) + R"(
  .reg .u64 %deadline, %now;
  .reg .pred %is_running;
  ld.param.u64 %deadline, [ns];
  mov.u64 %now, %globaltimer;
  add.u64 %deadline, %deadline, %now;
loop:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %is_running, %now, %deadline;
  @%is_running bra loop;
  ret;
})";
}

}  // namespace

void check_status(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::println(stderr, "CUDA error {}", static_cast<int>(result));
  std::exit(1);
}

void stall_host(std::chrono::nanoseconds duration) {
  if (void* advance_clock = dlsym(RTLD_DEFAULT, "fake_advance_clock")) {
    reinterpret_cast<void (*)(std::uint64_t)>(advance_clock)(
        static_cast<std::uint64_t>(duration.count()));
  } else {
    std::this_thread::sleep_for(duration);
  }
}

Gpu::DeviceState& Gpu::get_device_state() {
  DeviceState& state = devices_[device];
  if (state.context == nullptr) {
    CUdevice handle = 0;
    check_status(cuInit(0));
    check_status(cuDeviceGet(&handle, device));
    check_status(cuDevicePrimaryCtxRetain(&state.context, handle));
  }
  check_status(cuCtxSetCurrent(state.context));
  if (state.stream == nullptr) {
    check_status(cuStreamCreate(&state.stream, CU_STREAM_DEFAULT));
    check_status(cuMemAlloc(&state.memory, memory_size));
  }
  return state;
}

CUstream Gpu::get_stream() { return get_device_state().stream; }

CUdeviceptr Gpu::get_memory() { return get_device_state().memory; }

CUfunction Gpu::get_function(const std::string& name) {
  DeviceState& state = get_device_state();
  CUfunction& function = state.functions[name];
  if (function == nullptr) {
    CUmodule& module = state.modules.emplace_back();
    check_status(cuModuleLoadData(
        &module, generate_spin_kernel_ptx(name, register_count, local_bytes).c_str()));
    check_status(cuModuleGetFunction(&function, module, name.c_str()));
    check_status(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                    static_cast<int>(shared_bytes)));
  }
  return function;
}

void Gpu::unload_modules() {
  DeviceState& state = get_device_state();
  for (CUmodule module : std::exchange(state.modules, {})) check_status(cuModuleUnload(module));
  state.functions.clear();
}

CUresult Gpu::launch_kernel(const std::string& name, std::uint64_t ns) {
  CUfunction function = get_function(name);
  const DeviceState& state = devices_[device];
  std::array<void*, 1> parameters{&ns};
  const CUlaunchConfig config{grid, 1, 1, block, 1, 1, shared_bytes, state.stream};
  if (api == "ex") return cuLaunchKernelEx(&config, function, parameters.data(), nullptr);
  if (api == "ptsz") return cuLaunchKernelEx_ptsz(&config, function, parameters.data(), nullptr);
  if (api == "cooperative") {
    return cuLaunchCooperativeKernel(function, grid, 1, 1, block, 1, 1, shared_bytes, state.stream,
                                     parameters.data());
  }
  return cuLaunchKernel(function, grid, 1, 1, block, 1, 1, shared_bytes, state.stream,
                        parameters.data(), nullptr);
}

void Gpu::reset_device() {
  get_device_state();
  check_status(cuDevicePrimaryCtxReset(device));
  devices_.erase(device);
}

}  // namespace workload
