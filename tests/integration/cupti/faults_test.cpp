// Every invalid trace exits with 3, and reports its cause and the tail of the command's output.

#include <fmt/format.h>

#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// Returns an expected argument that matches any output text starting with `prefix`.
std::string make_prefix_pattern(const std::string& prefix) {
  return prefix + missing_argument_marker;
}

const std::string sigsegv = "SIGSEGV (Segmentation fault)";
const Diagnostic command_subject("common.command");

/// Profiles `script`, checks that the run fails with exit code 3, and returns its stderr.
std::string profile_expecting_failure(const Sandbox& sandbox, const std::string& script,
                                      const Strings& options = {}) {
  const ProcessResult profile = sandbox.profile_script("say \"final output\" " + script, options);
  CHECK(profile.exit_code == 3);
  CHECK(profile.out.empty());
  CHECK_THAT(profile.err, has_text("| final output") && !has_text("rule broken"));
  CHECK_FALSE(sandbox.has_temporary_files());
  return profile.err;
}

std::string profile_with_fault(const std::string& fault, const Strings& options = {}) {
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = fault;
  return profile_expecting_failure(sandbox, "push main launch k 10 100 sync", options);
}

std::string make_load_cupti_script() {
  return fmt::format("load {} ", uses_real_gpu()
                                     ? real_cupti_12
                                     : fmt::format("{}/cupti13/libcupti.so.13", fakes_directory));
}

TEST_CASE("dropped CUPTI records fail the run") {
  CHECK_THAT(profile_with_fault("drop"),
             has_diagnostic("trace.dropped_records", {{"record_count", 1}}));
}

TEST_CASE("zero timestamps fail the run") {
  CHECK_THAT(profile_with_fault("untimed"),
             has_diagnostic("trace.missing_timestamps", {{"record_count", 1}}));
}

TEST_CASE("CUPTI errors are propagated") {
  CHECK_THAT(profile_with_fault("fatal"),
             has_diagnostic("trace.cupti_failed", {{"reason", "a simulated fatal error"}}));
  const std::string status = GENERATE("15", "26", "35", "500", "999");
  CHECK_THAT(
      profile_with_fault("subscribe-" + status),
      has_diagnostic("trace.cupti_failed",
                     {{"reason", make_prefix_pattern("cuptiSubscribe returned " + status)}}));
}

TEST_CASE("uncorrelated kernels fail the run only when a range is selected") {
  CHECK_THAT(profile_with_fault("uncorrelated", {"--range", "main"}),
             has_diagnostic("trace.unknown_range_membership", {{"kernel_count", 10}}));
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = "uncorrelated";
  CHECK(get_number_at(sandbox.profile_script("launch k 10 100").get_item("k"), "/launches") == 10);
}

TEST_CASE("a process that terminates with pending GPU work leaves a truncated trace", "[any-gpu]") {
  const std::string termination = GENERATE("_exit", "exec", "raise 15", "raise 9");
  CHECK_THAT(profile_expecting_failure(
                 Sandbox(), "fork { launch k 4 200 sync launch k 6 200 " + termination + " } wait"),
             has_diagnostic_with_hint("trace.truncated", {{"has_missing_records", true},
                                                          {"launch_count", 10},
                                                          {"record_count", 4},
                                                          {"ran_exit_handlers", false}}));
}

TEST_CASE("a graph that is still running at _exit leaves a truncated trace", "[any-gpu]") {
  CHECK_THAT(
      profile_expecting_failure(Sandbox(), "launch k 1 200 sync graph 1 { launch k 3 200 } _exit"),
      has_diagnostic("trace.truncated"));
}

TEST_CASE("a trace is truncated if only one of two GPUs is synchronized before _exit") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "h100,h100";
  CHECK_THAT(
      profile_expecting_failure(
          sandbox, "device 1 graph 1 { launch slow 1 90000 } device 0 launch k 1 10 sync _exit"),
      has_diagnostic("trace.truncated"));
}

TEST_CASE("a run without measured kernels fails with the specific cause", "[any-gpu]") {
  const Sandbox sandbox;
  CHECK_THAT(profile_expecting_failure(sandbox, ""),
             has_diagnostic_with_hint("trace.cuda_not_initialized", {{"cause", ArgumentValue()}}));
  CHECK_THAT(profile_expecting_failure(sandbox, "upload 1000 sync"),
             has_diagnostic("trace.no_kernels_launched"));
  CHECK_THAT(
      profile_expecting_failure(sandbox, "push main launch k 7 10 pop", {"--range", "mian"}),
      has_diagnostic("trace.all_launches_excluded", {{"launch_count", 7}, {"range", "mian"}}));
  CHECK_THAT(profile_expecting_failure(sandbox, "launch k 7 10", {"--warmup-launches", "7"}),
             has_diagnostic("trace.all_launches_excluded", {{"launch_count", 7}}));
}

TEST_CASE("a missing GPU is reported as the cause of a failed run") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "";
  CHECK_THAT(profile_expecting_failure(sandbox, ""),
             has_diagnostic("device.no_visible_gpu", {{"status", 100}}));
  CHECK_THAT(
      profile_expecting_failure(sandbox, "launch k 1 1"),
      has_diagnostic("process.nonzero_exit", {{"subject", command_subject}, {"status", 1}}) &&
          has_diagnostic("device.no_visible_gpu"));
}

TEST_CASE("a crash is reported, and the command is rerun once without the collector", "[any-gpu]") {
  const Sandbox sandbox;
  CHECK_THAT(profile_expecting_failure(sandbox, "launch k 1 10 raise 11"),
             has_diagnostic("process.killed_by_signal", {{"signal", sigsegv}}) &&
                 has_diagnostic("trace.crashed_rerun_subject"));
  const Diagnostic aborted("process.killed_by_signal", {{"signal", "SIGABRT (Aborted)"}});
  CHECK_THAT(profile_expecting_failure(sandbox, "launch k 1 10 if-traced { raise 6 }"),
             has_diagnostic_with_hint("trace.crash_only_with_collector",
                                      {{"failure", aborted},
                                       {"location", make_prefix_pattern("libc.so.6+0x")},
                                       {"is_in_cupti", false}}) &&
                 !has_text("PERFCHECK_CUPTI"));
}

TEST_CASE("a crash in the collector is reported with its library and offset") {
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = "null-context";
  const std::string script =
      GENERATE("launch k 1 10", "fork { launch k 1 10 } wait", "handle-signal 11 launch k 1 10");
  const ProcessResult profile = sandbox.profile_script(script);

  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err,
             has_diagnostic("trace.collector_crashed",
                            {{"signal", sigsegv},
                             {"location", make_prefix_pattern("libperfcheck_trace.so+0x")}}) &&
                 !has_text("CUPTI"));
}

TEST_CASE("a crash in a library that the collector calls reports the caller") {
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = "bad-symbol";
  const std::string script = GENERATE("launch k 1 10", "handle-signal 11 launch k 1 10");

  CHECK_THAT(sandbox.profile_script(script).err,
             has_diagnostic("trace.collector_crashed",
                            {{"caller", make_prefix_pattern("libperfcheck_trace.so+0x")}}));
}

TEST_CASE("the program's own signal handler still runs", "[any-gpu]") {
  CHECK_THAT(
      profile_expecting_failure(Sandbox(), "handle-signal 11 launch k 1 10 sync raise 11"),
      has_diagnostic("process.nonzero_exit", {{"subject", command_subject}, {"status", 70}}) &&
          !has_diagnostic("trace.collector_crashed") && !has_diagnostic("trace.collector_failed") &&
          !has_diagnostic("trace.crash_without_collector") &&
          !has_diagnostic("trace.crash_only_with_collector"));
}

TEST_CASE("a crash under a wrapper script is detected from the exit status") {
  const Sandbox sandbox;
  sandbox.write_file("app.txt", "launch k 1 10 raise 11");
  const ProcessResult profile = sandbox.run_perfcheck(
      {"profile", "--", "sh", "-c", "echo started >> starts; scripted app.txt; exit $?"});

  CHECK_THAT(profile.err,
             has_diagnostic("process.nonzero_exit", {{"subject", command_subject},
                                                     {"status", 139},
                                                     {"signal", make_prefix_pattern("SIGSEGV")}}) &&
                 has_diagnostic("trace.crashed_rerun_subject"));
  CHECK(sandbox.read_text("starts") == "started\nstarted\n");
}

TEST_CASE("a failed command is not evaluated even if its trace is complete") {
  CHECK_THAT(profile_expecting_failure(Sandbox(), "launch k 1 10 sync exit 7"),
             has_diagnostic("process.nonzero_exit", {{"subject", command_subject}, {"status", 7}}));
}

TEST_CASE("a profiler that subscribed to CUPTI first is reported") {
  CHECK_THAT(
      profile_expecting_failure(Sandbox(), make_load_cupti_script() + "rival launch k 5 10 sync"),
      has_diagnostic_with_hint("trace.other_subscriber") && has_text("torch.profiler"));
}

TEST_CASE("a profiler that takes over the records later is detected from the record count",
          "[any-gpu]") {
  const std::string script =
      GENERATE("launch k 5 10 sync rival launch k 5 10 sync",
               "graph 10 { launch k 1 10 } sync rival graph 10 { launch k 1 10 } sync");
  CHECK_THAT(profile_expecting_failure(Sandbox(), make_load_cupti_script() + script),
             has_diagnostic_with_hint("trace.truncated", {{"ran_exit_handlers", true}}));
}

TEST_CASE("the records of a conditional node do not mask missing records of later graph launches") {
  const std::string later_launches = GENERATE("launch-graph 10", "graph 10 { launch other 1 10 }");
  CHECK_THAT(
      profile_expecting_failure(
          Sandbox(), make_load_cupti_script() +
                         "capture-conditional { launch body 1 10 } launch-graph 3 sync rival " +
                         later_launches + " sync"),
      has_diagnostic("trace.truncated"));
}

TEST_CASE("a program that finalizes CUPTI fails instead of passing with a partial trace") {
  CHECK_THAT(
      profile_expecting_failure(
          Sandbox(), make_load_cupti_script() + "launch k 5 10 sync finalize launch k 5 10 sync"),
      has_diagnostic("trace.cupti_detached"));
}

TEST_CASE("running under another injected tool is rejected") {
  Sandbox sandbox;
  sandbox.env["CUDA_INJECTION64_PATH"] =
      fmt::format("{}/lib/perfcheck/libperfcheck_trace.so", build_directory);
  const ProcessResult profile = sandbox.profile_script("launch k 1 10");

  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err,
             has_diagnostic("trace.injection_in_use", {{"variable", "CUDA_INJECTION64_PATH"}}));
}

TEST_CASE("a CUDA process that outlives the command is terminated and fails the run") {
  const std::string script = GENERATE("launch k 5 10", "graph 5 { launch k 1 10 }");
  CHECK_THAT(profile_expecting_failure(Sandbox(), "fork { " + script + " sync hang }"),
             has_diagnostic("trace.processes_still_running"));
}

TEST_CASE("a child process that outlives the command without using the GPU does not fail the run") {
  CHECK(Sandbox().profile_script("fork { launch k 5 10 sync } wait fork { hang }").exit_code == 0);
}

TEST_CASE("a child process crash that the command ignores fails the run", "[any-gpu]") {
  CHECK_THAT(profile_expecting_failure(Sandbox(), "fork { launch k 5 10 sync raise 11 } wait"),
             has_diagnostic("trace.hidden_crash", {{"signal", sigsegv}}));
}

TEST_CASE("copies that are pending at _exit leave a truncated trace", "[any-gpu]") {
  CHECK_THAT(profile_expecting_failure(Sandbox(), "launch k 1 10 sync fill 16000000 _exit"),
             has_diagnostic("trace.truncated"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
