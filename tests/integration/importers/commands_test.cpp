// Imported profiles in `show`, `compare`, the file collector and the ncu counter fallback.

#include "tests/support/profile_files.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

const std::vector<std::string> metric_names{"gpu__time_duration.sum",
                                            "sm__warps_active.avg.pct_of_peak_sustained_active"};

std::string make_ncu_report(const std::vector<std::string>& results) {
  return encode_ncu_report(encode_ncu_block(metric_names, results));
}

TEST_CASE("show lists kernels longest first, with their share and metrics") {
  const Sandbox sandbox;
  sandbox.write_file("a",
                     make_ncu_report({encode_ncu_result("small", 1, 32, {{0, 2000}, {1, 12}}),
                                      encode_ncu_result("large", 8, 64, {{0, 3000}, {1, 70}}),
                                      encode_ncu_result("large", 8, 64, {{0, 3000}, {1, 80}})}));
  const ProcessResult show_result = sandbox.run_perfcheck({"show", "a"});

  CHECK(show_result.exit_code == 0);
  CHECK_THAT(show_result.out, has_text("8.00 us of GPU time in 3 launches") &&
                                  has_text("large         2  3.00 us  6.00 us  75.0%") &&
                                  has_text("75%"));
  CHECK(show_result.out.find("large") < show_result.out.find("small"));
}

TEST_CASE("a profile without durations can be shown, and comparing it exits with 3") {
  const Sandbox sandbox;
  sandbox.write_file("none", make_ncu_report({encode_ncu_result("k", 1, 32, {{1, 12}})}));
  sandbox.write_file("some", make_ncu_report({encode_ncu_result("k", 1, 32, {{0, 2000}}),
                                              encode_ncu_result("j", 1, 32, {})}));

  const ProcessResult show_result = sandbox.run_perfcheck({"show", "none"});
  CHECK(show_result.exit_code == 0);
  CHECK_THAT(show_result.out, has_text("12%") && has_diagnostic("import.no_durations"));
  CHECK(sandbox.run_perfcheck({"compare", "none", "none"}).exit_code == 3);
  CHECK(sandbox.run_perfcheck({"compare", "some", "some"}).exit_code == 3);
}

TEST_CASE("the file collector finds a report with the extension that ncu appends") {
  const Sandbox sandbox;
  sandbox.write_file("report", make_ncu_report({encode_ncu_result("k", 1, 32, {{0, 200'000}})}));
  sandbox.write_file("perfcheck.toml", R"([[workload]]
name = "app"
collector = "file"
command = ["cp", "report", "{output}.ncu-rep"])");
  REQUIRE(sandbox.run_perfcheck({"record"}).exit_code == 0);
  CHECK(sandbox.run_perfcheck().exit_code == 0);

  sandbox.write_file("report", make_ncu_report({encode_ncu_result("k", 1, 32, {{0, 400'000}})}));
  CHECK(sandbox.run_perfcheck().exit_code == 1);
}

/// A sandbox in which CUPTI profiling fails and a fake ncu exports the file `report`.
struct NcuFallbackSandbox : Sandbox {
  NcuFallbackSandbox() {
    write_file("tools/ncu", R"(#!/bin/sh
echo "$@" >ncu.log
while [ "$1" != --export ]; do shift; done
cp report "$2.ncu-rep"
)");
    std::filesystem::permissions(get_path("tools/ncu"), std::filesystem::perms::owner_all);
    env["PATH"] = get_path("tools").string() + ":" + env["PATH"];
    env["FAKE_FAULT"] = "counters-26";
  }
};

TEST_CASE("ncu profiles the same launches if CUPTI profiling fails") {
  const NcuFallbackSandbox sandbox;
  // Launch 2 of `few` and launch 5 of `many` are requested, so ncu profiles both indices of each.
  sandbox.write_file("report", make_ncu_report({encode_ncu_result("many", 1, 128, {{1, 11}}),
                                                encode_ncu_result("many", 1, 128, {{1, 22}}),
                                                encode_ncu_result("few", 1, 128, {{1, 33}})}));
  const ProcessResult profile =
      sandbox.profile_script("launch many 9 100 launch few 3 100", {"--counters", "all"});

  CHECK_THAT(sandbox.read_text("ncu.log"), has_text("--clock-control none") &&
                                               has_text("::regex:^few$|3few|^many$|4many:^(2|5)$"));
  CHECK(get_number_at(profile.get_item("many"), "/metrics/occupancy") == 22);
  CHECK(get_number_at(profile.get_item("few"), "/metrics/occupancy") == 33);
  CHECK(profile.get_item("few").at("counter_source") == "ncu");
}

TEST_CASE("the ncu failure is reported if both CUPTI and ncu fail") {
  const NcuFallbackSandbox sandbox;
  const ProcessResult profile = sandbox.profile_script("launch k 9 100", {"--counters", "all"});

  CHECK(profile.get_item("k").at("no_counters") == "refused");
  CHECK_THAT(profile.out, has_diagnostic_with_hint("external.ncu_fallback_failed"));
}

TEST_CASE("a gated metric is not compared between ncu and CUPTI") {
  NcuFallbackSandbox sandbox;
  const std::string gate = R"(gate = ["duration", "occupancy"])";
  sandbox.declare_app("launch k 9 100", gate);
  sandbox.env["FAKE_FAULT"] = "";
  REQUIRE(sandbox.run_perfcheck({"record"}).exit_code == 0);
  sandbox.write_file("report", make_ncu_report({encode_ncu_result("k", 1, 128, {{1, 5}})}));
  sandbox.env["FAKE_FAULT"] = "counters-26";
  const ProcessResult check = sandbox.run_perfcheck();

  CHECK(check.exit_code == 3);
  CHECK_THAT(check.out, has_diagnostic("judge.counter_sources_differ", {{"metric", "occupancy"}}));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
