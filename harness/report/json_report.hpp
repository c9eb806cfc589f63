#pragma once

#include <string>

#include "harness/model/comparison.hpp"

namespace perfcheck {

/// Serializes `comparison`, including the runs of both sides. docs/formats.md describes the format.
[[nodiscard]] std::string render_json_report(const Comparison& comparison);

}  // namespace perfcheck
