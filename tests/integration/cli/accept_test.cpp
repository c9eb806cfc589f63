// Which workloads of a result `accept` writes baselines for.

#include "tests/support/project.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

const std::string second_workload =
    "[[workload]]\nname = 'twin'\ncommand = ['scripted', 'app.txt']\n";

TEST_CASE("accept writes baselines only for the named workloads") {
  const BuiltProject project(second_workload);
  project.set_gemm_duration(480);
  project.run_shell("perfcheck -f json | gzip > ../result.json.gz");

  CHECK_THAT(project.run_perfcheck({"accept", "twin", "--reason", "a"}).out,
             has_text("twin.toml") && !has_text("app.toml"));
  CHECK_THAT(project.run_perfcheck({"accept", "../result.json.gz", "app", "--reason", "a"}).out,
             has_text("app.toml") && !has_text("twin.toml"));
}

TEST_CASE("accept rejects the last result of another branch unless its file is named") {
  const BuiltProject project;
  project.run_shell("git checkout -qb slow");
  project.set_gemm_duration(480);
  project.commit_all();
  REQUIRE(project.run_perfcheck().exit_code == 1);
  project.run_shell("git checkout -q main");

  const ProcessResult rejected = project.run_perfcheck({"accept", "--reason", "a"});
  CHECK(rejected.exit_code == 2);
  CHECK_THAT(rejected.err, has_diagnostic("accept.other_branch"));
  CHECK(project.run_program({"git", "status", "--short"}).out.empty());
  CHECK_THAT(project.run_perfcheck({"accept", ".perfcheck/result.json", "--reason", "a"}).out,
             has_diagnostic("record.baseline_written"));
}

TEST_CASE("accept --improved skips a speedup that comes with removed launches") {
  const BuiltProject project;
  project.write_file("source.txt", "launch gemm 50 400 sync");
  CHECK_THAT(project.run_perfcheck().out,
             has_diagnostic("judge.launches_removed", {{"count", 50}}));
  CHECK_THAT(project.run_perfcheck({"accept", "--improved", "--reason", "a"}).out,
             has_diagnostic("accept.nothing_improved"));
  CHECK_THAT(project.run_perfcheck({"accept", "--reason", "a"}).out,
             has_diagnostic("record.baseline_written"));
}

TEST_CASE("accept warns if the reason equals that of the existing baseline") {
  const BuiltProject project;
  project.set_gemm_duration(480);
  project.run_shell("perfcheck || perfcheck accept --reason expected");
  project.run_shell("sed -i 's/^recorded = \"2/recorded = \"1/' baselines/*/*");
  project.commit_all();
  project.set_gemm_duration(560);
  REQUIRE(project.run_perfcheck().exit_code == 1);
  CHECK_THAT(project.run_perfcheck({"accept", "--reason", "expected"}).err,
             has_diagnostic("accept.same_reason"));
}

TEST_CASE("accept rejects a workload that is missing from the result or the suite") {
  const BuiltProject project(second_workload);
  project.set_gemm_duration(480);
  REQUIRE(project.run_perfcheck({"check", "app"}).exit_code == 1);
  CHECK_THAT(project.run_perfcheck({"accept", "app", "twin", "--reason", "a"}).err,
             has_diagnostic("accept.workload_not_in_result", {{"workload", "twin"}}));
  CHECK_THAT(project.run_perfcheck({"accept", "apq", "--reason", "a"}).err,
             has_diagnostic("common.closest_choice", {{"choice", "app"}}));
  CHECK(project.run_program({"git", "status", "--short", "baselines"}).out.empty());
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
