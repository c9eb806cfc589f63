#include "collectors/device/nvml.hpp"

#include <fmt/format.h>
#include <nvml.h>

#include <array>

#include "collectors/device/identity.hpp"
#include "collectors/device/symbols.hpp"

namespace perfcheck {
namespace {

template <typename Function, typename... Arguments>
nvmlReturn_t call_nvml_function(void* library, const char* name, Arguments... arguments) {
  Function* function = nullptr;
  return library != nullptr && bind_symbol(library, name, function) ? function(arguments...)
                                                                    : NVML_ERROR_FUNCTION_NOT_FOUND;
}

void* get_nvml_library() {
  static void* const library = [] {
    void* loaded = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    return call_nvml_function<decltype(nvmlInit_v2)>(loaded, "nvmlInit_v2") == NVML_SUCCESS
               ? loaded
               : nullptr;
  }();
  return library;
}

#define PERFCHECK_NVML(function, ...) \
  call_nvml_function<decltype(function)>(get_nvml_library(), #function, __VA_ARGS__)

/// Returns the NVML handle of `device`, or null. The lookup is by UUID because NVML indices differ
/// from CUDA ordinals.
nvmlDevice_t find_instance_handle(const Device& device) {
  const std::string digits = format_uuid(device);
  nvmlDevice_t handle = nullptr;
  for (const char* prefix : {"GPU", "MIG"}) {
    const std::string uuid =
        fmt::format("{}-{}-{}-{}-{}-{}", prefix, digits.substr(0, 8), digits.substr(8, 4),
                    digits.substr(12, 4), digits.substr(16, 4), digits.substr(20));
    if (PERFCHECK_NVML(nvmlDeviceGetHandleByUUID, uuid.c_str(), &handle) == NVML_SUCCESS)
      return handle;
  }
  return nullptr;
}

/// Returns the handle of `device`, or of its parent GPU if it is a MIG instance: clocks and power
/// are properties of the physical GPU.
nvmlDevice_t find_physical_gpu_handle(const Device& device) {
  nvmlDevice_t instance = find_instance_handle(device);
  nvmlDevice_t gpu = nullptr;
  return instance != nullptr && PERFCHECK_NVML(nvmlDeviceGetDeviceHandleFromMigDeviceHandle,
                                               instance, &gpu) == NVML_SUCCESS
             ? gpu
             : instance;
}

}  // namespace

std::string query_driver_version() {
  std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
  PERFCHECK_NVML(nvmlSystemGetDriverVersion, version.data(),
                 static_cast<unsigned>(version.size() - 1));
  return version.data();
}

double query_power_limit_w(const Device& device) {
  unsigned milliwatts = 0;
  if (nvmlDevice_t gpu = find_physical_gpu_handle(device))
    PERFCHECK_NVML(nvmlDeviceGetEnforcedPowerLimit, gpu, &milliwatts);
  return milliwatts / 1000.0;
}

Conditions query_gpu_conditions(const Device& device) {
  nvmlDevice_t gpu = find_physical_gpu_handle(device);
  if (gpu == nullptr) return {};
  unsigned sm_clock_mhz = 0;
  unsigned memory_clock_mhz = 0;
  unsigned long long reasons = 0;
  PERFCHECK_NVML(nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_SM, &sm_clock_mhz);
  PERFCHECK_NVML(nvmlDeviceGetClockInfo, gpu, NVML_CLOCK_MEM, &memory_clock_mhz);
  if (PERFCHECK_NVML(nvmlDeviceGetCurrentClocksEventReasons, gpu, &reasons) ==
      NVML_ERROR_FUNCTION_NOT_FOUND) {
    // The name of this function before driver 535.
    call_nvml_function<decltype(nvmlDeviceGetCurrentClocksEventReasons)>(
        get_nvml_library(), "nvmlDeviceGetCurrentClocksThrottleReasons", gpu, &reasons);
  }
  Conditions state{.sm_clock_mhz = static_cast<double>(sm_clock_mhz),
                   .memory_clock_mhz = static_cast<double>(memory_clock_mhz)};
  for (const ThrottleReason& reason : throttle_reasons) state.throttle_mask |= reasons & reason.bit;
  if (state.throttle_mask != 0) state.throttled_clock_mhz = state.sm_clock_mhz;
  return state;
}

unsigned count_gpu_processes(const Device& device) {
  nvmlDevice_t instance = find_instance_handle(device);
  if (instance == nullptr) return 0;
  // With a zero-length buffer, NVML returns the process count. Under MPS, the non-MPS query lists
  // only the MPS server.
  unsigned process_count = 0;
  const nvmlReturn_t result = device.is_mps_enabled != 0
                                  ? PERFCHECK_NVML(nvmlDeviceGetMPSComputeRunningProcesses_v3,
                                                   instance, &process_count, nullptr)
                                  : PERFCHECK_NVML(nvmlDeviceGetComputeRunningProcesses_v3,
                                                   instance, &process_count, nullptr);
  return result == NVML_ERROR_INSUFFICIENT_SIZE ? process_count : 0;
}

}  // namespace perfcheck
