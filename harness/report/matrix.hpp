#pragma once

#include "harness/report/wording.hpp"

namespace perfcheck {

/// Appends a table of workloads by GPU model. Each cell shows the change against that model's
/// baseline and expands to its kernels' counters. Appends nothing unless `comparison` comes from a
/// sweep or covers several GPUs.
void add_matrix(Document& document, const Comparison& comparison, const Labels& labels,
                std::size_t max_rows);

}  // namespace perfcheck
