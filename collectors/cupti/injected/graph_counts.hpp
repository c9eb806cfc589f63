#pragma once

#include <atomic>
#include <cstdint>

#include "collectors/cupti/protocol/trace_format.hpp"

namespace perfcheck::trace {

/// Returns the index of the executable `graph` in `header.graphs`, inserting it if absent.
/// Lock-free. Returns zero if the table is full; the launches of `graph` are then not counted.
inline std::uint16_t find_or_insert_graph(Header& header, const void* graph) {
  constexpr std::uint64_t max_probe_count = 32;
  const auto handle = reinterpret_cast<std::uintptr_t>(graph);
  const std::uint64_t hash = (handle * 0x9e3779b97f4a7c15U) >> 32U;
  for (std::uint64_t probe = 0; probe < max_probe_count; ++probe) {
    const auto index =
        static_cast<std::uint16_t>(1 + ((hash + probe) % (header.graphs.size() - 1)));
    const std::atomic_ref slot_handle(header.graphs[index].handle);
    std::uint64_t stored_handle = slot_handle.load(std::memory_order_relaxed);
    if ((stored_handle == 0 && slot_handle.compare_exchange_strong(stored_handle, handle)) ||
        stored_handle == handle)
      return index;
  }
  return 0;
}

/// Replaces the handle of the destroyed `graph` with a tombstone, so that a later graph at the same
/// address has separate counts.
inline void retire_graph(Header& header, const void* graph) {
  constexpr std::uint64_t tombstone = 1;
  std::atomic_ref(header.graphs[find_or_insert_graph(header, graph)].handle).store(tombstone);
}

}  // namespace perfcheck::trace
