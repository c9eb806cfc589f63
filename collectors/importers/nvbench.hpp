#pragma once

#include <string>

#include "harness/model/run.hpp"
#include "harness/serialization/json.hpp"

namespace perfcheck {

[[nodiscard]] bool is_nvbench_report(const json::value& document);

/// Returns a run with one item per measured state in `document`, named `benchmark/state`. Its time
/// is the first available of the cold GPU mean, the batch mean and the CPU-only mean.
[[nodiscard]] Run read_nvbench(const json::value& document, const std::string& origin);

}  // namespace perfcheck
