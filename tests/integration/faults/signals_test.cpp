// Terminates perfcheck with a signal during a command, then runs the command again.

#include <numeric>
#include <random>

#include "harness/store/baselines.hpp"
#include "tests/integration/faults/regressed_project.hpp"
#include "tests/integration/faults/signal_injector.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

constexpr int exit_timeout_ms = 60'000;
const Strings accept_arguments{"accept", "--reason", "Exact"};
const Strings append_arguments{"history", "--append", "--remote", "origin"};

double read_baseline_gemm_us(const RegressedProject& project) {
  const Recording stored = parse_baseline(project.read_text(RegressedProject::baseline_path),
                                          RegressedProject::baseline_path);
  REQUIRE(stored.runs.size() == full_run_count);
  const std::vector<Item>& items = stored.runs.front().items;
  const auto gemm = std::ranges::find(items, "gemm", &Item::name);
  REQUIRE(gemm != items.end());
  return gemm->get_mean_ns() / 1000;
}

/// Samples up to `count` of `point_count` injection points. Half get SIGKILL, and the others a
/// catchable signal.
std::vector<SignalInjection> sample_injections(int point_count, std::size_t count) {
  constexpr std::array catchable_signals{SIGTERM, SIGINT, SIGHUP};
  std::vector<int> point_indices(static_cast<std::size_t>(point_count));
  std::ranges::iota(point_indices, 0);
  std::ranges::shuffle(point_indices, std::mt19937(1));
  std::vector<SignalInjection> injections(std::min(count, point_indices.size()));
  for (std::size_t i = 0; i < injections.size(); ++i)
    injections[i] = {i % 2 == 0 ? SIGKILL
                                : catchable_signals[static_cast<std::size_t>(point_indices[i]) %
                                                    catchable_signals.size()],
                     point_indices[i]};
  return injections;
}

/// Injects a signal into `command` `count` times, each time from the current state of `project`.
/// After each, a rerun must exit with `expected_code`; its result is passed to `check_outcome`.
template <typename Check>
void inject_random_signals(const RegressedProject& project, const Strings& command,
                           int expected_code, std::size_t count, Check check_outcome) {
  project.run_shell("mkdir ../saved; cp -a . ../saved/project; cp -a ../remote ../saved");
  const InjectionResult uninterrupted = run_with_injection(project, command, {});
  REQUIRE(uninterrupted.code == expected_code);
  REQUIRE(uninterrupted.point_count > 0);
  for (const SignalInjection& injection : sample_injections(uninterrupted.point_count, count)) {
    CAPTURE(injection.signal, injection.point_index);
    project.run_shell("cd ..; find project remote tmp -mindepth 1 -delete; cp -a saved/. .");
    const InjectionResult result = run_with_injection(project, command, injection);
    // A nearly finished command may survive a caught signal, and git object IDs vary the count.
    const bool must_terminate =
        injection.signal == SIGKILL && result.point_count > injection.point_index;
    CHECK((result.code == -injection.signal || (!must_terminate && result.code == expected_code)));
    CHECK(result.wait_for_descendants(injection.signal == SIGKILL ? exit_timeout_ms : 0));
    CHECK((injection.signal == SIGKILL || !project.has_temporary_files()));
    CHECK(project.list_unexpected_changes().empty());
    const double gemm_us = read_baseline_gemm_us(project);
    CHECK((gemm_us == 400 || gemm_us == 600));

    const ProcessResult rerun = project.run_perfcheck(command);
    CHECK(rerun.exit_code == expected_code);
    check_outcome(rerun);
  }
}

TEST_CASE("an interrupted recording leaves a complete baseline and can be repeated") {
  const RegressedProject project;
  inject_random_signals(
      project, GENERATE(Strings{"record"}, Strings{"sweep", "--record"}), 0, 3,
      [&](const ProcessResult&) { CHECK(read_baseline_gemm_us(project) == 600); });
}

TEST_CASE("accept replaces the baseline atomically when killed at any injection point") {
  const RegressedProject project;
  project.run_check();
  const std::string old_baseline = project.read_text(RegressedProject::baseline_path);
  const int point_count = run_with_injection(project, accept_arguments, {}).point_count;
  const std::string accepted = project.read_text(RegressedProject::baseline_path);
  REQUIRE(read_baseline_gemm_us(project) == 600);
  REQUIRE(point_count > 0);

  for (int point_index = 0; point_index < point_count; ++point_index) {
    CAPTURE(point_index);
    project.write_file(RegressedProject::baseline_path, old_baseline);
    CHECK(run_with_injection(project, accept_arguments, {SIGKILL, point_index}).code == -SIGKILL);
    const std::string current_baseline = project.read_text(RegressedProject::baseline_path);
    CHECK((current_baseline == old_baseline || current_baseline == accepted));
    CHECK(project.list_unexpected_changes().empty());
  }
}

TEST_CASE("an interrupted check leaves no partial base checkout for the next check") {
  const RegressedProject project;
  inject_random_signals(project, {"check", "-f", "json"}, 1, 3, [](const ProcessResult& rerun) {
    CHECK(rerun.parse_output().at_pointer("/workloads/0/basis") == "base-build");
    CHECK(get_number_at(rerun.get_item("gemm"), "/ratio") == Approx(1.5));
  });
}

TEST_CASE("an interrupted history update loses no history entry") {
  const RegressedProject project;
  project.run_check();
  project.run_shell(
      R"(sed 's/"recorded": *"..../"recorded": "2001/' .perfcheck/result.json > ../old.json
perfcheck history --append --remote origin ../old.json)");
  inject_random_signals(project, append_arguments, 0, 4, [&](const ProcessResult&) {
    project.run_shell("git fsck; git -C ../remote fsck; git update-ref -d refs/perfcheck/history");
    const ProcessResult history =
        project.run_perfcheck({"history", "--remote", "origin", "-f", "json"});
    CHECK(history.parse_output().at_pointer("/items/0/ns").as_array().size() == 2);
  });
}

TEST_CASE("the lock file of a killed update does not block the history") {
  const RegressedProject project;
  project.run_check();
  project.write_file(".git/refs/perfcheck/history.lock", "");

  CHECK(project.run_perfcheck(append_arguments).exit_code == 0);
  CHECK_THAT(project.run_program({"git", "ls-remote", "origin"}).out,
             has_text("refs/perfcheck/history"));
}

TEST_CASE("a sweep waits for the tasks of a killed sweep to exit") {
  const RegressedProject project;
  project.edit_file("perfcheck.toml", R"("scripted", "app.txt")", R"("bash", "run.sh")");
  project.write_file("run.sh", R"(if mkdir ~/once; then
  trap '' TERM; read -r sweep < ~/sweep; kill -KILL $sweep; sleep 0.5
fi
exec scripted app.txt)");
  project.run_shell(R"(! sh -c 'echo $$ > ~/sweep; exec perfcheck sweep --record'
perfcheck sweep --record)");

  CHECK(project.has_file("../home/once"));
  CHECK(read_baseline_gemm_us(project) == 600);
}

TEST_CASE("the GPU lock of a killed perfcheck is held while its workload cleans up") {
  const Sandbox sandbox;
  sandbox.write_file("app.sh", R"(
    read -r perfcheck <../perfcheck.pid
    clean_up() {
      while kill -0 $perfcheck; do sleep 0.01; done
      echo cleaning up
      flock --nonblock "$PERFCHECK_LOCK_DIR"/perfcheck-*.lock true
      echo $? >flock-status
      exit
    }
    trap clean_up TERM
    kill -KILL $perfcheck
    while true; do sleep 0.01; done)");
  sandbox.write_file("perfcheck.toml", "[[workload]]\nname = 'app'\ncommand = ['sh', 'app.sh']");
  sandbox.run_shell(R"(
    sh -c 'echo $$ >../perfcheck.pid; exec perfcheck record' || true
    flock --timeout 60 "$PERFCHECK_LOCK_DIR"/perfcheck-*.lock true)");

  CHECK(sandbox.read_text("flock-status") == "1\n");
}

TEST_CASE("a command inherits perfcheck's descriptors, and none of its locks or pipes") {
  const Sandbox sandbox;
  sandbox.write_file("app.sh", "ls /proc/self/fd >inside; scripted app.txt");
  sandbox.write_file("app.txt", "launch gemm 5 400");
  sandbox.run_shell(R"(
    exec 3</dev/null 5</dev/null
    ls /proc/self/fd >outside
    perfcheck profile -- sh app.sh)");

  CHECK(sandbox.read_text("inside") == sandbox.read_text("outside"));
}

TEST_CASE("a workload does not outlive its supervisor") {
  const Sandbox sandbox;
  sandbox.write_file(
      "perfcheck.toml",
      "[[workload]]\nname = 'app'\ncommand = ['sh', '-c', 'kill -KILL $PPID; exec sleep 600']");
  const ProcessResult record = sandbox.run_perfcheck({"record"});  // Fails if any process leaks.

  CHECK(record.exit_code == 3);
  CHECK_THAT(record.out, has_diagnostic("process.supervisor_killed"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
