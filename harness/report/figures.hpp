#pragma once

#include <string>

#include "harness/model/comparison.hpp"

namespace perfcheck {

/// Returns the sections that only the HTML report has: the throughput chart and a sortable table of
/// all items in `comparison`.
[[nodiscard]] std::string render_figures(const Comparison& comparison);

}  // namespace perfcheck
