#include "collectors/device/driver.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "collectors/device/symbols.hpp"

namespace perfcheck {
namespace {

constexpr auto device_attribute_fields =
    std::to_array<std::pair<CUdevice_attribute, int Device::*>>({
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &Device::compute_major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &Device::compute_minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &Device::multiprocessor_count},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &Device::max_threads_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
         &Device::max_threads_per_multiprocessor},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &Device::registers_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
         &Device::registers_per_multiprocessor},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &Device::shared_bytes_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
         &Device::opt_in_shared_bytes_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
         &Device::shared_bytes_per_multiprocessor},
        {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK,
         &Device::reserved_shared_bytes_per_block},
        {CU_DEVICE_ATTRIBUTE_MPS_ENABLED, &Device::is_mps_enabled},
    });

bool query_device(const Driver& driver, int ordinal, Device& device) {
  CUdevice handle = 0;
  CUuuid uuid{};
  if (driver.get_device(&handle, ordinal) != CUDA_SUCCESS ||
      driver.get_device_name(device.name.data(), static_cast<int>(device.name.size()) - 1,
                             handle) != CUDA_SUCCESS ||
      driver.get_device_uuid(&uuid, handle) != CUDA_SUCCESS) {
    return false;
  }
  device.uuid = std::bit_cast<decltype(device.uuid)>(uuid);
  for (const auto& [attribute, field] : device_attribute_fields) {
    driver.get_device_attribute(&(device.*field), attribute, handle);
  }
  return true;
}

}  // namespace

std::optional<Driver> load_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  Driver driver{};
  // cuDeviceGetUuid_v2 distinguishes the MIG instances of one GPU.
  const bool is_complete =
      library != nullptr && bind_symbol(library, "cuInit", driver.initialize) &&
      bind_symbol(library, "cuDriverGetVersion", driver.get_version) &&
      bind_symbol(library, "cuDeviceGetCount", driver.get_device_count) &&
      bind_symbol(library, "cuDeviceGet", driver.get_device) &&
      bind_symbol(library, "cuDeviceGetName", driver.get_device_name) &&
      bind_symbol(library, "cuDeviceGetUuid_v2", driver.get_device_uuid) &&
      bind_symbol(library, "cuDeviceGetAttribute", driver.get_device_attribute) &&
      bind_symbol(library, "cuCtxSetCurrent", driver.set_context) &&
      bind_symbol(library, "cuCtxSynchronize", driver.synchronize_context) &&
      bind_symbol(library, "cuStreamSynchronize", driver.synchronize_stream) &&
      bind_symbol(library, "cuCtxGetDevice", driver.get_context_device) &&
      bind_symbol(library, "cuFuncGetAttribute", driver.get_function_attribute);
  if (!is_complete) return std::nullopt;
  bind_symbol(library, "cuKernelGetAttribute", driver.get_kernel_attribute);
  bind_symbol(library, "cuGraphKernelNodeGetParams_v2", driver.get_kernel_node_parameters);
  return driver;
}

DeviceList query_devices(const Driver& driver) {
  DeviceList list;
  int device_count = 0;
  driver.get_version(&list.cuda_version);
  driver.get_device_count(&device_count);
  for (int ordinal = 0; ordinal < std::min(device_count, int{DeviceList::capacity}); ++ordinal) {
    if (!query_device(driver, ordinal, list.devices[list.device_count])) break;
    ++list.device_count;
  }
  return list;
}

}  // namespace perfcheck
