#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// A project with one kernel, whose duration cycles through `durations_us` in successive runs.
struct NoisyProject : Sandbox {
  NoisyProject(const std::string& durations_us, const std::string& launch_count) {
    write_file("perfcheck.toml", "[[workload]]\nname = 'app'\ncommand = ['bash', 'run.sh']\n");
    write_file("run.sh", "times=(" + durations_us +
                             "); run=$(cat runs | wc -l); echo >> runs\n"
                             "echo launch k " +
                             launch_count +
                             " ${times[run % ${#times[@]}]} sync > app.txt; scripted app.txt");
  }
};

TEST_CASE("selftest reports noise and detectable slowdown without reading or writing a baseline") {
  const NoisyProject project("400", "100");
  const ProcessResult result = project.run_perfcheck({"selftest"});

  CHECK(result.exit_code == 0);
  CHECK_THAT(result.out, has_text("Steady: no false alarm in 1 workload") &&
                             has_text("0.2%     2.1%") &&
                             has_diagnostic("judge.noise_negligible") &&
                             has_diagnostic("check.selftest_without_build"));
  CHECK(project.read_text("runs").size() == 10);
  CHECK_FALSE((project.has_file("baselines") || project.has_file(".perfcheck/result.json")));
}

TEST_CASE("selftest gives a hint for each cause of noise") {
  const auto [durations_us, launch_count,
              expected_hint] = GENERATE(table<std::string, std::string, DiagnosticMatcher>({
      {"400 420 380 410 390 430 370", "3",
       has_diagnostic("judge.few_launches", {{"item", "k"}, {"launches", 3}})},
      {"10 12 11 9 13", "100", has_diagnostic("judge.short_kernel")},
      {"520 400 400 400 400 400 400 400 400 400 400 400 400 400 400 400 400 400 400 400", "100",
       has_diagnostic("judge.slow_first_run", {{"warmup_runs", 1}})},
      {"400 400 440", "100", has_diagnostic("judge.bimodal_item", {{"item", "k"}, {"gap", 0.1}})},
  }));
  const ProcessResult result =
      NoisyProject(durations_us, launch_count).run_perfcheck({"selftest", "--format", "json"});

  CHECK(result.exit_code == 0);
  CHECK(get_number_at(result.parse_output(), "/workloads/0/detectable") > 0.05);
  CHECK_THAT(result.out, expected_hint);
}

TEST_CASE("a selftest that cannot measure is exit 3") {
  const Sandbox sandbox;
  sandbox.declare_app("say broken exit 1");
  const ProcessResult result = sandbox.run_perfcheck({"selftest", "--format", "markdown"});
  CHECK(result.exit_code == 3);
  CHECK_THAT(result.out, has_text("Incomplete") && has_text("broken"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
