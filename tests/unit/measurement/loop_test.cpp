#include "harness/measurement/loop.hpp"

#include "tests/support/checks.hpp"
#include "tests/support/runs.hpp"
#include "tests/support/scripted_runner.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// Returns the runs that the loop requests, such as "a1 b1 a2", and stores the comparison in
/// `result`. The name of each of `workloads` selects its behavior.
std::string record_schedule(const std::vector<Workload>& workloads, Comparison* result = nullptr) {
  std::string schedule;
  ScriptedRunner runner;
  runner.make_run = [&](Side, const Workload& workload, int run_number) {
    schedule += (schedule.empty() ? "" : " ") + workload.name + std::to_string(run_number);
    if (workload.name == "crash" && run_number == 2)
      throw make_measurement_error("common.out_of_memory");
    const bool is_slow = workload.name == "slow" || run_number == 0;
    return make_test_run({make_kernel("k", is_slow ? 2000 : 1000)});
  };
  runner.make_reference = [](const Workload& workload) {
    if (workload.name == "new") return Reference{.missing_baseline = Diagnostic("common.none")};
    if (workload.name == "corrupt") throw make_input_error("common.exception");
    Recording baseline = make_test_recording({make_kernel("k", 1000)});
    baseline.definition = compute_fingerprint(workload);
    return Reference{.baseline = baseline};
  };
  Comparison comparison = measure_workloads(workloads, {}, runner, {.coverage = Coverage::none});
  if (result != nullptr) *result = std::move(comparison);
  return schedule;
}

TEST_CASE("workloads are interleaved, and only a possible regression gets more than two runs") {
  CHECK(record_schedule({{.name = "same"}, {.name = "slow"}}) ==
        "same1 slow1 same2 slow2 slow3 slow4 slow5");
}

TEST_CASE("a workload without a baseline gets enough runs to record one") {
  CHECK(record_schedule({{.name = "new"}}) == "new1 new2 new3 new4 new5");
}

TEST_CASE("a warm-up run is executed once and discarded") {
  CHECK(record_schedule({{.name = "same", .warmup_runs = 1}}) == "same0 same1 same2");
}

TEST_CASE("a failed workload discards its runs, and the other workloads continue") {
  Comparison result;
  CHECK(record_schedule({{.name = "crash"}, {.name = "same"}}, &result) ==
        "crash1 same1 crash2 same2");
  CHECK(result.workloads[0].candidate.runs.empty());
  CHECK_THAT(result.workloads[0].diagnostics.get_errors(), has_diagnostic("common.out_of_memory"));
}

TEST_CASE("a corrupt baseline aborts the measurement loop") {
  const CaughtError error = catch_error([] { record_schedule({{.name = "corrupt"}}); });
  CHECK(error.exit_code == 2);
  CHECK_THAT(error, has_diagnostic("common.exception"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
