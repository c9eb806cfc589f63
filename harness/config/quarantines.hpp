#pragma once

#include <vector>

#include "harness/config/section.hpp"
#include "harness/model/workload.hpp"

namespace perfcheck {

/// Reads the `[[workload.quarantine]]` tables of `workload`. A quarantine expires at the end of its
/// `until` date in UTC.
[[nodiscard]] std::vector<Quarantine> read_quarantines(const Section& workload);

}  // namespace perfcheck
