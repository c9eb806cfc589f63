#pragma once

#include <span>
#include <string_view>
#include <vector>

// Reimplementations of other tools' default comparison rules. Several were not designed as CI
// gates. Each rule receives all ten runs.

namespace perfcheck::replay {

/// Five runs of one kernel.
struct Samples {
  std::vector<double> means;         ///< The mean duration of each run.
  std::vector<double> durations_ns;  ///< The durations of all runs, sorted.
};

struct Peer {
  std::string_view name;
  bool (*is_regression)(const Samples& base, const Samples& candidate);
};

[[nodiscard]] std::span<const Peer> get_peers();

}  // namespace perfcheck::replay
