#pragma once

#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

/// Reports the conclusion of `comparison`, which must have one, then its causes by time lost.
[[nodiscard]] Document make_verdict_report(const Comparison& comparison,
                                           std::size_t max_rows = default_max_rows);

}  // namespace perfcheck
