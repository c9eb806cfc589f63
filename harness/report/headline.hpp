#pragma once

#include "harness/report/report_items.hpp"
#include "harness/report/wording.hpp"

namespace perfcheck {

/// Returns the label of `report_item`: "`gemm`", or "`gemm` in `app`" if `includes_workload`.
[[nodiscard]] Text format_item_subject(const ReportItem& report_item, const Labels& labels,
                                       bool includes_workload);

/// Returns the conclusion of `comparison` in one line, with its main cause from `categories`.
[[nodiscard]] Text make_verdict_headline(const Comparison& comparison,
                                         const ItemCategories& categories, const Labels& labels);

}  // namespace perfcheck
