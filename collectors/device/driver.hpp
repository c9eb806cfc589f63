#pragma once

#include <cuda.h>

#include <optional>

#include "collectors/device/device.hpp"

namespace perfcheck {

/// The CUDA driver functions that perfcheck uses, loaded at run time.
struct Driver {
  decltype(&cuInit) initialize;
  decltype(&cuDriverGetVersion) get_version;
  decltype(&cuDeviceGetCount) get_device_count;
  decltype(&cuDeviceGet) get_device;
  decltype(&cuDeviceGetName) get_device_name;
  decltype(&cuDeviceGetUuid) get_device_uuid;
  decltype(&cuDeviceGetAttribute) get_device_attribute;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuCtxSynchronize) synchronize_context;
  decltype(&cuStreamSynchronize) synchronize_stream;
  decltype(&cuCtxGetDevice) get_context_device;
  decltype(&cuFuncGetAttribute) get_function_attribute;
  // Null before CUDA 12, whose drivers must still load so that their version can be reported.
  decltype(&cuKernelGetAttribute) get_kernel_attribute;
  decltype(&cuGraphKernelNodeGetParams) get_kernel_node_parameters;
};

/// Returns `std::nullopt` if libcuda.so.1 is missing or lacks a required function.
[[nodiscard]] std::optional<Driver> load_driver();

/// Returns the visible GPUs without creating a context. `driver` must be initialised.
[[nodiscard]] DeviceList query_devices(const Driver& driver);

}  // namespace perfcheck
