// Items without a duration, as a collector that only reads metrics would yield them.

#include "harness/judge/judge.hpp"
#include "harness/measurement/loop.hpp"
#include "harness/report/render.hpp"
#include "harness/serialization/result_reader.hpp"
#include "harness/store/baselines.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/scripted_runner.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

const Workload gated_workload{
    .name = "library", .command = {"app"}, .gated_metrics = {Metric::duration, Metric::registers}};

Run make_untimed_run(double register_count, double total_ns = 0) {
  Item item{.name = "gemm", .launch_count = 1, .total_ns = total_ns};
  item.metrics.set(Metric::registers, register_count);
  return {.machine = {.key = "example"}, .items = {item}};
}

/// Checks `candidate` against a baseline of `base` that was written and read back.
Comparison check_against_baseline(const Run& base, const Run& candidate) {
  const Recording recording{.workload = gated_workload.name,
                            .definition = compute_fingerprint(gated_workload),
                            .runs = std::vector(full_run_count, base)};
  const Recording baseline = parse_baseline(format_baseline(recording), "library.toml");
  REQUIRE(baseline == recording);
  ScriptedRunner runner;
  runner.make_run = [&](Side, const Workload&, int) { return candidate; };
  runner.make_reference = [&](const Workload&) { return Reference{.baseline = baseline}; };
  return measure_workloads({&gated_workload, 1}, {}, runner, {.coverage = Coverage::none});
}

TEST_CASE("an item without a duration passes after two runs if its metrics are unchanged") {
  const Comparison comparison = check_against_baseline(make_untimed_run(32), make_untimed_run(32));
  CHECK(comparison.conclusion == Conclusion::passed);
  CHECK(comparison.workloads.at(0).items.at(0).verdict == Verdict::unchanged);
  CHECK(comparison.workloads.at(0).candidate.runs.size() == 2);
}

TEST_CASE("an item without a duration fails its gate, and can be accepted") {
  const Comparison comparison = check_against_baseline(make_untimed_run(32), make_untimed_run(80));
  CHECK(comparison.conclusion == Conclusion::regressed);
  CHECK(comparison.workloads.at(0).items.at(0).violations.at(0).value == 80);
  CHECK(comparison.workloads.at(0).is_acceptable);

  const std::string saved = render_comparison(comparison, {.format = Format::json});
  const Comparison loaded = read_comparison(parse_json(saved, "result.json"), "result.json");
  CHECK(loaded.workloads.at(0).candidate == comparison.workloads.at(0).candidate);
}

TEST_CASE("every report format shows an item without a duration in finite numbers") {
  const Comparison comparison = check_against_baseline(make_untimed_run(32), make_untimed_run(80));
  const Format format = GENERATE(Format::text, Format::markdown, Format::html, Format::json,
                                 Format::junit, Format::codequality);
  const std::string report = render_comparison(comparison, {.format = format});
  CHECK_THAT(report, has_text("gemm") && has_text("80") && !has_text("nan") && !has_text("inf%") &&
                         !has_text("inf "));
}

TEST_CASE("an item that loses its duration is not called unchanged") {
  const Comparison comparison =
      check_against_baseline(make_untimed_run(32, 1000), make_untimed_run(32));
  CHECK(comparison.workloads.at(0).items.at(0).verdict == Verdict::inconclusive);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
