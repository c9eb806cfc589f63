#pragma once

#include "harness/model/comparison.hpp"
#include "harness/report/document.hpp"

namespace perfcheck {

/// Says how many workloads of `comparison` were recorded, and why the others were not.
[[nodiscard]] Document make_record_report(const Comparison& comparison);

}  // namespace perfcheck
