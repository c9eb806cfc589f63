// A fake NVML. It looks up GPUs only by UUID, and has no function that modifies one. Every call
// reads its result from the file that FAKE_NVML names, which contains key-value pairs:
//
//   driver 580.65.06   power 700   clock 1500   throttle 0   others 0

#include <nvml.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

namespace {

std::string read_value(std::string_view requested_key, const char* default_value) {
  const char* path = std::getenv("FAKE_NVML");
  std::ifstream file(path != nullptr ? path : "");
  for (std::string key, value; file >> key >> value;) {
    if (key == requested_key) return value;
  }
  return default_value;
}

unsigned read_number(std::string_view requested_key, const char* default_value) {
  return static_cast<unsigned>(std::stoul(read_value(requested_key, default_value), nullptr, 0));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

nvmlReturn_t nvmlInit_v2() {
  return read_value("driver", "") == "none" ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned size) {
  std::snprintf(version, size, "%s", read_value("driver", "580.65.06").c_str());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  static int first_gpu = 0;
  static int other_gpu = 0;
  const std::string_view text = uuid;
  if (text.size() != 40 || !text.starts_with("GPU-66616b65-2d67-7075-0000-0000000000"))
    return NVML_ERROR_NOT_FOUND;
  first_gpu = 1;
  *device = reinterpret_cast<nvmlDevice_t>(text.ends_with("00") ? &first_gpu : &other_gpu);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t /*device*/, nvmlClockType_t type,
                                    unsigned* clock) {
  *clock = type == NVML_CLOCK_SM ? read_number("clock", "1500") : 2500;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t /*device*/, unsigned* limit) {
  *limit = 1000 * read_number("power", "700");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t /*device*/,
                                                    unsigned long long* reasons) {
  *reasons = nvmlClocksEventReasonGpuIdle | read_number("throttle", "0");
  return NVML_SUCCESS;
}

/// Only the first GPU has concurrent processes.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* /*processes*/) {
  *count = *reinterpret_cast<int*>(device) == 1 ? read_number("others", "0") : 0;
  return *count > 0 ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
