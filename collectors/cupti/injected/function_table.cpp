#include "collectors/cupti/injected/function_table.hpp"

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <memory>

namespace perfcheck::trace {

FunctionTable::~FunctionTable() {
  for (const std::atomic<Function*>& slot : slots_) delete slot.load();
}

std::uint16_t FunctionTable::find_or_insert(CUfunction handle, const char* symbol) {
  constexpr std::size_t max_probe_count = 32;
  if (symbol == nullptr) return 0;
  const std::string_view name = symbol;
  // Only the end of `symbol` is hashed: `handle` is almost unique, and a symbol can have thousands
  // of characters.
  std::size_t hash = boost::hash_value(name.substr(name.size() - std::min(name.size(), 16UZ)));
  boost::hash_combine(hash, handle);
  for (std::size_t probe = 0; probe < max_probe_count; ++probe) {
    const auto index = static_cast<std::uint16_t>(1 + ((hash + probe) % (slot_count - 1)));
    Function* function = slots_[index].load(std::memory_order_acquire);
    if (function == nullptr) {
      auto created = std::make_unique<Function>(handle, symbol);
      if (slots_[index].compare_exchange_strong(function, created.get()))
        function = created.release();
    }
    if (function->handle == handle && function->symbol == name) return index;
  }
  return 0;
}

void FunctionTable::query_local_bytes(std::uint16_t index, const Driver& driver) {
  Function* const function = slots_[index].load(std::memory_order_acquire);
  if (function == nullptr || function->was_queried.load(std::memory_order_relaxed)) return;
  int bytes = 0;
  constexpr CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES;
  CUresult result = driver.get_function_attribute(&bytes, attribute, function->handle);
  // The CUDA runtime launches a CUkernel in place of a CUfunction.
  if (CUdevice device = 0; result == CUDA_ERROR_INVALID_HANDLE &&
                           driver.get_kernel_attribute != nullptr &&
                           driver.get_context_device(&device) == CUDA_SUCCESS) {
    result = driver.get_kernel_attribute(&bytes, attribute,
                                         reinterpret_cast<CUkernel>(function->handle), device);
  }
  if (result == CUDA_SUCCESS) {
    function->local_bytes = bytes;
    const std::scoped_lock lock(mutex_);
    local_bytes_by_symbol_[function->symbol] = bytes;
  }
  function->was_queried = true;
}

int FunctionTable::find_local_bytes(std::string_view symbol) const {
  const std::scoped_lock lock(mutex_);
  const auto found = local_bytes_by_symbol_.find(symbol);
  return found != local_bytes_by_symbol_.end() ? found->second : unknown_local_bytes;
}

}  // namespace perfcheck::trace
