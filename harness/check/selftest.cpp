#include "harness/check/selftest.hpp"

#include <utility>

#include "harness/check/measure_suite.hpp"
#include "harness/check/selection.hpp"
#include "harness/check/suite_loading.hpp"
#include "harness/judge/noise.hpp"

namespace perfcheck {

SelftestResult run_selftest(const SelftestOptions& options, ProgressSink& progress) {
  const Suite suite = load_suite(options.config);
  std::vector<Workload> workloads = select_for_this_gpu(suite, options.patterns, progress);
  for (Workload& workload : workloads) {  // Only durations are noisy enough to test.
    workload.limits.clear();
    std::erase_if(workload.gated_metrics, [](Metric metric) { return metric != Metric::duration; });
  }
  SelftestResult result{measure_against_itself(
      suite, workloads, {.coverage = Coverage::none, .skips_build = options.skips_build},
      progress)};

  for (WorkloadComparison& workload : result.comparison.workloads) {
    result.noisiest_items.push_back(find_noisiest_item(workload));
    workload.diagnostics.remove(Severity::note);
    for (Diagnostic& hint : make_noise_hints(workload, suite.policy))
      workload.diagnostics.add_note(std::move(hint));
    workload.is_acceptable = false;
  }
  if (!suite.build) {
    result.comparison.diagnostics.add_note(
        {"check.selftest_without_build", {{"drift", suite.policy.drift}}});
  }
  return result;
}

}  // namespace perfcheck
