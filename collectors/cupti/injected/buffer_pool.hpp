#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace perfcheck::trace {

/// A pool of zeroed buffers for CUPTI's activity records. CUPTI requests buffers during a launch,
/// so `acquire_buffer` is lock-free and `release_buffer` does the zeroing.
class BufferPool {
 public:
  static constexpr std::size_t buffer_size = std::size_t{1} << 20U;

  BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  /// Returns null if allocation fails; CUPTI then drops records and counts them.
  [[nodiscard]] std::uint8_t* acquire_buffer();
  /// Zeroes `buffer`, in which CUPTI reported `used_bytes` as valid, and returns it to the pool.
  void release_buffer(std::uint8_t* buffer, std::size_t used_bytes);

  /// Returns true if CUPTI holds a buffer, and so may have undelivered records.
  [[nodiscard]] bool has_outstanding_buffers() const { return outstanding_count_.load() > 0; }
  [[nodiscard]] bool has_one_outstanding_buffer() const { return outstanding_count_.load() == 1; }

 private:
  std::array<std::atomic<std::uint8_t*>, 64> free_buffers_{};
  std::atomic<int> outstanding_count_ = 0;
};

}  // namespace perfcheck::trace
