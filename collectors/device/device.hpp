#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// These structs are copied between processes as bytes, so they must not contain pointers.

namespace perfcheck {

inline constexpr int warp_size = 32;
inline constexpr double gpu_timer_step_ns = 32;

struct Device {
  std::array<char, 128> name{};  ///< Includes the MIG profile.
  std::array<unsigned char, 16> uuid{};
  int compute_major = 0;
  int compute_minor = 0;
  int multiprocessor_count = 0;
  int max_threads_per_block = 0;
  int max_threads_per_multiprocessor = 0;
  int registers_per_block = 0;
  int registers_per_multiprocessor = 0;
  int shared_bytes_per_block = 0;
  int opt_in_shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  int reserved_shared_bytes_per_block = 0;
  int is_mps_enabled = 0;
};

/// The GPUs visible to one process, indexed by CUDA ordinal.
struct DeviceList {
  static constexpr std::size_t capacity = 64;

  int cuda_version = 0;  ///< 12060 for 12.6; zero without a driver.
  int init_error = 0;    ///< The result of `cuInit`.
  std::uint32_t device_count = 0;
  std::array<Device, capacity> devices{};

  [[nodiscard]] std::span<const Device> get_devices() const {
    return {devices.data(), device_count};
  }
};

}  // namespace perfcheck
