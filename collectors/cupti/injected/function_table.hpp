#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "collectors/device/driver.hpp"
#include "collectors/device/occupancy.hpp"

namespace perfcheck::trace {

/// Per-function data that launch callbacks have and activity records lack: before CUPTI 13.4 Update
/// 1 a record can have the name of a function in an unloaded module, and its `localMemoryPerThread`
/// is always zero.
///
/// Thread-safe. Only the first launch of a function allocates or locks.
class FunctionTable {
 public:
  struct Function {
    CUfunction handle = nullptr;
    std::string symbol;
    std::atomic<int> local_bytes = unknown_local_bytes;
    std::atomic<bool> was_queried = false;
  };

  FunctionTable() = default;
  FunctionTable(const FunctionTable&) = delete;
  FunctionTable& operator=(const FunctionTable&) = delete;
  ~FunctionTable();

  /// Returns the function's index, or zero if `symbol` is null or the table is full. The driver
  /// reuses handles, so `symbol` is part of the key.
  [[nodiscard]] std::uint16_t find_or_insert(CUfunction handle, const char* symbol);

  /// Queries `driver`, once, for the local memory size of the function at `index`. Call it after a
  /// successful launch, when the driver has loaded the function.
  void query_local_bytes(std::uint16_t index, const Driver& driver);

  /// Returns null for index zero.
  [[nodiscard]] const Function* get_function(std::uint16_t index) const {
    return slots_[index].load(std::memory_order_acquire);
  }

  /// Returns the local memory size of the most recently queried function named `symbol`, usually
  /// the captured one, or `unknown_local_bytes`. Used for graph nodes, which have no launch
  /// callback.
  [[nodiscard]] int find_local_bytes(std::string_view symbol) const;

 private:
  static constexpr std::size_t slot_count = std::size_t{1} << 16U;

  std::vector<std::atomic<Function*>> slots_ = std::vector<std::atomic<Function*>>(slot_count);
  mutable std::mutex mutex_;
  boost::unordered_flat_map<std::string_view, int> local_bytes_by_symbol_;
};

}  // namespace perfcheck::trace
