#pragma once

#include <string>

#include "harness/model/comparison.hpp"

namespace perfcheck {

/// Renders `comparison` in GitLab's Code Quality format. The location of each finding is the line
/// that declares its workload.
[[nodiscard]] std::string render_code_quality_report(const Comparison& comparison);

}  // namespace perfcheck
