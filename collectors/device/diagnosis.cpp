#include "collectors/device/diagnosis.hpp"

#include <cuda.h>

#include "collectors/device/identity.hpp"

namespace perfcheck {

std::optional<Diagnostic> diagnose_driver(const DeviceList& devices) {
  if (devices.cuda_version == 0 || devices.init_error == CUDA_ERROR_STUB_LIBRARY)
    return Diagnostic{"device.no_driver"};
  if (devices.device_count == 0)
    return Diagnostic{"device.no_visible_gpu", {{"status", devices.init_error}}};
  if (devices.cuda_version < 12000) {
    return Diagnostic{"device.driver_too_old",
                      {{"cuda_version", format_cuda_version(devices.cuda_version)}}};
  }
  return std::nullopt;
}

}  // namespace perfcheck
