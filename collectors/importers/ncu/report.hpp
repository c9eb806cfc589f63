#pragma once

#include <string_view>

#include "collectors/importers/io/input.hpp"
#include "collectors/importers/ncu/launches.hpp"

namespace perfcheck::ncu {

inline constexpr std::string_view report_magic{"NVR\0", 4};

/// Reads an `.ncu-rep` or `.nsight-cuprof-report` from the first byte of `input`, and passes each
/// launch to `sink`.
void read_report(Input& input, const LaunchSink& sink);

}  // namespace perfcheck::ncu
