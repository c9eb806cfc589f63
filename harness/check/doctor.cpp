#include "harness/check/doctor.hpp"

#include <filesystem>

#include "collectors/runner/machine_diagnosis.hpp"
#include "harness/check/suite_loading.hpp"

namespace perfcheck {
namespace fs = std::filesystem;

std::vector<MachineFinding> diagnose_machine(const DoctorOptions& options, ProgressSink& progress) {
  // A suite's `setup` determines which GPUs and toolkits its workloads see.
  const Suite suite = has_suite(options.config) ? load_suite(options.config) : Suite();
  progress.begin_step({"progress.examining"});
  const bool runs_here = suite.root.empty() || !options.command.empty();
  CollectorRunner collectors(runs_here ? fs::current_path() : suite.root, suite.setup, progress);
  return run_machine_tests(collectors, suite.workloads, options.command);
}

}  // namespace perfcheck
