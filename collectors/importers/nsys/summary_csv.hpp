#pragma once

#include "collectors/importers/io/csv.hpp"
#include "collectors/importers/profile.hpp"

namespace perfcheck::nsys {

[[nodiscard]] bool is_summary_header(const CsvRow& row);

/// Reads the CSV of `cuda_gpu_kern_sum` or `cuda_gpu_kern_gb_sum` from `input`, which must be at
/// the header.
[[nodiscard]] Profile read_summary(Input& input);

}  // namespace perfcheck::nsys
