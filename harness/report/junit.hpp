#pragma once

#include <string>

#include "harness/model/comparison.hpp"

namespace perfcheck {

/// Renders `comparison` with a test suite per workload and a test case per item or error.
[[nodiscard]] std::string render_junit_report(const Comparison& comparison);

}  // namespace perfcheck
