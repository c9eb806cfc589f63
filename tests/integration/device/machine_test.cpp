// Distinguishing a slower machine from slower code.

#include <algorithm>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

const std::string baseline_path = "baselines/h100-80gb-hbm3/app.toml";

struct RecordedProject : Sandbox {
  RecordedProject() {
    declare_app("launch a 50 400 launch b 50 400 sync");
    REQUIRE(run_perfcheck({"record"}).exit_code == 0);
  }

  void set_kernel_durations(const std::string& duration_us) const {
    write_file("app.txt", "launch a 50 " + duration_us + " launch b 50 " + duration_us + " sync");
  }
};

/// Returns the overall verdict of the last check in `sandbox`.
json::value read_verdict(const Sandbox& sandbox) {
  return parse_json(sandbox.read_text(".perfcheck/result.json"), "result.json").at("verdict");
}

void check_no_disturbance(const std::string& output) {
  CHECK_THAT(output, !has_diagnostic("measurement.disturbed") &&
                         !has_diagnostic("judge.baseline_disturbed") &&
                         !has_diagnostic("judge.candidate_disturbed") &&
                         !has_diagnostic("judge.noise_from_disturbance"));
}

TEST_CASE("each run is stored with its GPU state") {
  const Sandbox sandbox;
  sandbox.write_file("../nvml", "throttle 0x4 power 350");
  sandbox.declare_app("launch k 5 100");
  const ProcessResult record = sandbox.run_perfcheck({"record"});

  CHECK_THAT(sandbox.read_text(baseline_path),
             has_text("driver = \"580.65.06\"\npower_limit_w = 350") &&
                 has_text("sm_clock_mhz = [1500, 1500, 1500, 1500, 1500]") &&
                 has_text("bandwidth_probe_ns = [1000000, ") &&
                 has_text("throttled = [\"power cap\", "));
  check_no_disturbance(record.out);
  CHECK(sandbox.run_perfcheck().exit_code == 0);
}

TEST_CASE("on a stable machine, a slowdown of every kernel by 4% fails") {
  const RecordedProject project;
  project.set_kernel_durations("416");
  const ProcessResult check = project.run_perfcheck();

  CHECK(check.exit_code == 1);
  CHECK_THAT(check.out,
             has_text("is 4.0% slower") &&
                 has_diagnostic("judge.stable_machine_thresholds", {{"kernel_threshold", 0.03}}));
}

TEST_CASE("a slower machine does not fail unchanged code, and does not mask slower code") {
  RecordedProject project;
  project.env["FAKE_SPEED"] = "1.3";
  const ProcessResult unchanged = project.run_perfcheck();
  CHECK(unchanged.exit_code == 0);
  CHECK(read_verdict(project) == "inconclusive");
  CHECK_THAT(unchanged.out,
             has_diagnostic("judge.probes_shifted", {{"shift", 0.3}, {"is_slower", true}}));

  project.set_kernel_durations("520");
  CHECK(project.run_perfcheck().exit_code == 1);
}

TEST_CASE("a faster machine is not an improvement, and does not mask slower code") {
  RecordedProject project;
  project.env["FAKE_SPEED"] = "0.7";
  CHECK_THAT(project.run_perfcheck().out, !has_text("Improvements"));
  CHECK(read_verdict(project) == "passed");

  project.set_kernel_durations("560");
  CHECK(project.run_perfcheck().exit_code == 0);
  CHECK(read_verdict(project) == "inconclusive");
}

TEST_CASE("a changed or unknown machine state raises the threshold, and is reported") {
  const auto [nvml_state, change] = GENERATE(table<std::string, Diagnostic>({
      {"driver 590.1",
       Diagnostic("judge.driver_changed", {{"from", "580.65.06"}, {"to", "590.1"}})},
      {"power 300", Diagnostic("judge.power_limit_changed", {{"from", 700}, {"to", 300}})},
      {"driver none", Diagnostic("judge.driver_unknown")},
  }));
  const RecordedProject project;
  project.write_file("../nvml", nvml_state);
  project.set_kernel_durations("432");
  const ProcessResult check = project.run_perfcheck();

  CHECK(check.exit_code == 0);
  CHECK(read_verdict(project) == "inconclusive");
  CHECK_THAT(check.out, has_diagnostic("judge.changed_machine_threshold",
                                       {{"threshold", 0.15}, {"changes", std::vector{change}}}));
  CHECK(project.run_perfcheck({"--strict"}).exit_code == 3);
}

TEST_CASE("the drift policy lowers the threshold for a changed machine") {
  const RecordedProject project;
  project.write_file("../nvml", "driver 590.1");
  project.set_kernel_durations("432");
  project.write_file("perfcheck.toml",
                     "[policy]\ndrift = '5%'\n" + project.read_text("perfcheck.toml"));
  CHECK(project.run_perfcheck().exit_code == 1);
}

TEST_CASE("probe kernels do not measure the host, so a small host stall does not fail") {
  const RecordedProject project;
  project.write_file("app.txt", "launch a 50 400 sync stall 3000 launch b 50 400 sync");
  CHECK_THAT(project.run_perfcheck().out, has_text("total span"));
  CHECK(read_verdict(project) == "inconclusive");
}

TEST_CASE("a disturbed run is discarded and repeated") {
  const Sandbox sandbox;
  sandbox.write_file("app.txt", "launch k 5 100");
  sandbox.write_file("slow.txt", "launch k 5 900");
  sandbox.write_file(
      "app.sh",
      "if mkdir once; then echo throttle 0x40 > ../nvml; scripted slow.txt; else : > "
      "../nvml; scripted app.txt; fi");
  sandbox.write_file("perfcheck.toml", "[[workload]]\nname = 'app'\ncommand = ['sh', 'app.sh']");

  check_no_disturbance(sandbox.run_perfcheck({"record"}).out);
  CHECK_THAT(sandbox.read_text(baseline_path),
             has_text("[500000, 500000, 500000, 500000, 500000]") && !has_text("throttled"));
}

TEST_CASE("probe times from a disturbed run do not mask a regression") {
  const Sandbox sandbox;
  sandbox.declare_app("launch a 50 400");
  // Each process reads FAKE_SPEED from the file `speed`. The disturbance ends when the third
  // process, which is the first probe, starts.
  sandbox.write_file("perfcheck.toml", "setup = 'export FAKE_SPEED=$(cat speed); . ./hook'\n" +
                                           sandbox.read_text("perfcheck.toml"));
  sandbox.run_shell(
      "echo 1 > speed; touch hook; perfcheck record; echo 2 > speed; echo others 1 > ../nvml");
  sandbox.write_file(
      "hook", "echo >> starts; if [ $(wc -l < starts) = 3 ]; then echo 1 > speed; : > ../nvml; fi");
  sandbox.write_file("app.txt", "launch a 50 600");

  CHECK_THAT(sandbox.run_perfcheck().out,
             has_text("Regressed: a in app is 50.0% slower") &&
                 has_diagnostic("judge.disturbed_runs_repeated", {{"count", 1}}));
}

TEST_CASE("a persistent disturbance is reported after three repeated runs") {
  const RecordedProject project;
  project.write_file("../nvml", "others 2 throttle 0x8");
  const ProcessResult check = project.run_perfcheck({"--format", "json"});

  CHECK(check.exit_code == 0);
  CHECK(std::ranges::count(check.err, '\n') == 2 + 3);
  const json::value warning = check.parse_output().at_pointer("/workloads/0/warnings/0");
  CHECK(warning.at("code") == "measurement.disturbed");
  CHECK(warning.at_pointer("/arguments/cause/arguments/throttle_reasons") ==
        json::array{"hardware slowdown"});
  CHECK(get_number_at(warning, "/arguments/cause/arguments/other_processes") == 2);
}

TEST_CASE("concurrent processes on a GPU that the workload does not use are not a disturbance") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "h100,h100";
  sandbox.write_file("../nvml", "others 1");
  sandbox.declare_app("launch k 5 100");
  sandbox.env["CUDA_VISIBLE_DEVICES"] = "1,0";
  check_no_disturbance(sandbox.run_perfcheck({"record"}).out);
  sandbox.env["CUDA_VISIBLE_DEVICES"] = "0,1";
  const Diagnostic cause("common.disturbance",
                         {{"throttle_reasons", Strings{}}, {"other_processes", 1}});
  CHECK_THAT(sandbox.run_perfcheck({"record"}).out,
             has_diagnostic("measurement.disturbed", {{"cause", cause}}));
}

TEST_CASE("a persistently throttled or shared GPU makes only a bounded slowdown inconclusive") {
  const RecordedProject project;
  project.write_file("../nvml", GENERATE("throttle 0x20 clock 1000", "throttle 0x48", "others 1"));
  project.set_kernel_durations("600");
  const ProcessResult check = project.run_perfcheck({"--strict"});

  CHECK(check.exit_code == 3);
  CHECK(read_verdict(project) == "inconclusive");
  CHECK_THAT(check.out, has_diagnostic("judge.candidate_disturbed"));

  project.set_kernel_durations("1200");
  CHECK(project.run_perfcheck().exit_code == 1);
}

TEST_CASE("a clock drop during a run is reported, and explains only a proportional slowdown") {
  const Sandbox sandbox;
  sandbox.write_file("app.txt", "launch a 50 400");
  sandbox.write_file("app.sh", "cp state_during_run ../nvml; scripted app.txt");
  sandbox.write_file("perfcheck.toml", "[[workload]]\nname = 'app'\ncommand = ['sh', 'app.sh']");
  sandbox.run_shell("echo clock 1965 | tee state_during_run > ../nvml; perfcheck record");
  CHECK_THAT(sandbox.read_text(baseline_path),
             !has_text("throttled"));  // The fake NVML also reports GPU idle.

  sandbox.write_file("state_during_run", "clock 1580 throttle 0x4");
  sandbox.write_file("app.txt", "launch a 50 480");
  const ProcessResult throttled = sandbox.run_perfcheck({"--format", "json"});
  CHECK(throttled.exit_code == 0);
  CHECK(read_verdict(sandbox) == "inconclusive");
  CHECK(json::value(throttled.get_item("a")).at_pointer("/advice/0/rule") == "clock");
  CHECK_THAT(throttled.out, has_text("1.97 GHz") && has_text("1.58 GHz") &&
                                has_diagnostic("judge.gpu_throttled", {{"candidate_mhz", 1580}}));

  sandbox.write_file("app.txt", "launch a 50 640");
  CHECK(sandbox.run_perfcheck().exit_code == 1);
}

TEST_CASE("a GPU has the same identity whether the program or CUDA_VISIBLE_DEVICES selects it") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "a40,a40,h100";
  sandbox.declare_app("device 2 launch k 5 100");
  REQUIRE(sandbox.run_perfcheck({"record"}).exit_code == 0);
  sandbox.env["CUDA_VISIBLE_DEVICES"] = "2";
  sandbox.write_file("app.txt", "launch k 5 100");
  CHECK_THAT(sandbox.run_perfcheck({"--strict"}).out,
             has_diagnostic("judge.stable_machine_thresholds"));
  CHECK(read_verdict(sandbox) == "passed");
}

TEST_CASE(
    "a kernel that is always power-throttled is inconclusive at a clock below the baseline's") {
  const Sandbox sandbox;
  sandbox.declare_app("launch a 50 400");
  sandbox.run_shell(
      "echo throttle 4 clock 1480 > ../nvml; perfcheck record; echo throttle 4 clock 1100 > "
      "../nvml");
  sandbox.write_file("app.txt", "launch a 50 538");
  CHECK_THAT(sandbox.run_perfcheck().out,
             has_diagnostic("judge.gpu_throttled", {{"candidate_mhz", 1100}}));
  CHECK(read_verdict(sandbox) == "inconclusive");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
