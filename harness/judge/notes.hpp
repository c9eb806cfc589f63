#pragma once

#include <vector>

#include "harness/judge/pairing.hpp"

namespace perfcheck {

/// Returns notes on how `trial` was measured and compared. `pairing` must be made from `trial`.
[[nodiscard]] std::vector<Diagnostic> make_workload_notes(const Trial& trial,
                                                          const Pairing& pairing);

}  // namespace perfcheck
