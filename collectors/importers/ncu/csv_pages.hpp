#pragma once

#include "collectors/importers/io/csv.hpp"
#include "collectors/importers/ncu/launches.hpp"

namespace perfcheck::ncu {

[[nodiscard]] bool is_csv_header(const CsvRow& row);

/// Reads the details page, the raw page or a summary from `input`, which must be at the header, and
/// passes each launch to `sink`.
void read_csv(Input& input, const LaunchSink& sink);

}  // namespace perfcheck::ncu
