#pragma once

#include <string>
#include <vector>

#include "harness/model/diagnosis.hpp"
#include "harness/util/progress_sink.hpp"

namespace perfcheck {

struct DoctorOptions {
  std::string config;                ///< The suite is optional.
  std::vector<std::string> command;  ///< Traced once, unless it is empty.
};

/// `perfcheck doctor`: tests what this machine can measure.
[[nodiscard]] std::vector<MachineFinding> diagnose_machine(const DoctorOptions& options,
                                                           ProgressSink& progress);

}  // namespace perfcheck
