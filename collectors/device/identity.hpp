#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "collectors/device/device.hpp"
#include "harness/model/machine.hpp"

namespace perfcheck {

/// Returns the machine for a run on `devices`, which may be in any order and contain duplicates.
/// Different models are combined into one key.
[[nodiscard]] Machine make_gpu_machine(std::span<const Device> devices, int cuda_version);

/// These two are for profile files, which identify GPUs only by model name.
[[nodiscard]] Machine make_machine_from_models(const std::set<std::string>& models);
[[nodiscard]] Device make_device_from_model(std::string_view model);

/// Converts a device property read from a profile file. Returns 0 if `value` is out of range.
[[nodiscard]] constexpr int to_device_property(double value) {
  return value > 0 && value < 0x1p24 ? static_cast<int>(value) : 0;
}

/// Returns the bytes of shared memory that the driver reserves per block, which profiles omit.
[[nodiscard]] constexpr int get_reserved_shared_bytes(int compute_major) {
  return compute_major >= 8 ? 1024 : 0;
}

/// Returns the machine for runs that use no GPU, identified by the CPU model.
[[nodiscard]] Machine get_cpu_machine();

[[nodiscard]] std::string format_uuid(const Device& device);
[[nodiscard]] std::string get_model_name(const Device& device);

/// Returns "12.6" for a `version` of 12060.
[[nodiscard]] std::string format_cuda_version(int version);

}  // namespace perfcheck
