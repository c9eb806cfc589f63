#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "collectors/cupti/injected/scope.hpp"

namespace perfcheck::trace {

/// The scopes of each graph's launches over time. Kernels in the body of a conditional node have
/// correlation id 0, so only their graph id and their time relate them to a launch.
///
/// Time alone would be wrong while the host runs ahead of the GPU. The tracer therefore waits for a
/// graph's earlier launches before it launches it in a new scope. Thread-safe.
class GraphScopes {
 public:
  /// The first of consecutive launches of one graph in one scope and stream.
  struct Launch {
    std::uint64_t time_ns = 0;
    Scope scope;
    CUstream stream = nullptr;
    std::uint16_t graph_index = 0;  ///< The index into `Header::graphs`.
  };

  /// Appends `launch` to the history of `graph_id`. `is_drained` means that all records of earlier
  /// launches have been read, so the history is cleared first.
  void add_launch(std::uint32_t graph_id, const Launch& launch, bool is_drained) {
    const std::scoped_lock lock(mutex_);
    std::vector<Launch>& launches = launches_[graph_id];
    if (is_drained) launches.clear();
    if (launches.size() == max_launch_count) launches.erase(launches.begin());
    launches.push_back(launch);
  }

  /// Returns the launch of work that started at `start_ns`, or by default the latest one.
  [[nodiscard]] std::optional<Launch> find_launch(std::uint32_t graph_id,
                                                  std::uint64_t start_ns = UINT64_MAX) const {
    const std::scoped_lock lock(mutex_);
    const auto found = launches_.find(graph_id);
    if (found == launches_.end()) return std::nullopt;
    const std::vector<Launch>& launches = found->second;
    const auto next = std::ranges::upper_bound(launches, start_ns, {}, &Launch::time_ns);
    return *(next == launches.begin() ? next : std::prev(next));
  }

 private:
  static constexpr std::size_t max_launch_count = 4096;

  mutable std::mutex mutex_;
  boost::unordered_flat_map<std::uint32_t, std::vector<Launch>> launches_;  // By graph id.
};

}  // namespace perfcheck::trace
