#include "collectors/cupti/injected/buffer_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace perfcheck::trace {
namespace {

constexpr std::size_t preallocated_buffer_count = 4;
// CUPTI may have written a partial record beyond the size that it reports as valid.
constexpr std::size_t max_partial_record_bytes = 4096;

std::uint8_t* allocate_buffer() {
  void* pages = mmap(nullptr, BufferPool::buffer_size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return pages != MAP_FAILED ? static_cast<std::uint8_t*>(pages) : nullptr;
}

}  // namespace

BufferPool::BufferPool() {
  for (std::size_t i = 0; i < preallocated_buffer_count; ++i) free_buffers_[i] = allocate_buffer();
}

BufferPool::~BufferPool() {
  for (std::uint8_t* buffer : free_buffers_) {
    if (buffer != nullptr) munmap(buffer, buffer_size);
  }
}

std::uint8_t* BufferPool::acquire_buffer() {
  std::uint8_t* buffer = nullptr;
  for (auto& slot : free_buffers_) {
    if (buffer == nullptr && slot.load() != nullptr) buffer = slot.exchange(nullptr);
  }
  if (buffer == nullptr) buffer = allocate_buffer();
  if (buffer != nullptr) ++outstanding_count_;
  return buffer;
}

void BufferPool::release_buffer(std::uint8_t* buffer, std::size_t used_bytes) {
  --outstanding_count_;
  std::memset(buffer, 0, std::min(buffer_size, used_bytes + max_partial_record_bytes));
  for (auto& slot : free_buffers_) {
    std::uint8_t* expected = nullptr;
    if (slot.compare_exchange_strong(expected, buffer)) return;
  }
  munmap(buffer, buffer_size);
}

}  // namespace perfcheck::trace
