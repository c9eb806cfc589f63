#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectors/runner/collector_runner.hpp"
#include "harness/model/diagnosis.hpp"

namespace perfcheck {

/// Tests each kind of measurement, with the probe kernels as the workload. `workloads` are only
/// inspected, not run. `test_command`, unless empty, is traced once.
[[nodiscard]] std::vector<MachineFinding> run_machine_tests(
    CollectorRunner& runner, std::span<const Workload> workloads,
    const std::vector<std::string>& test_command);

}  // namespace perfcheck
