#include <fmt/format.h>

#include "harness/history/bisection.hpp"
#include "tests/support/project.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// Adds a commit "Take N" for each `gemm` duration N in `durations_us`. Zero makes its build fail.
void add_commits(const BuiltProject& project, const std::vector<int>& durations_us) {
  for (const int duration_us : durations_us) {
    project.set_gemm_duration(duration_us);
    project.run_shell(fmt::format("{} git add -A; git commit -q --allow-empty -m 'Take {}'",
                                  duration_us == 0 ? "rm source.txt;" : "", duration_us));
  }
}

ProcessResult run_bisect(const BuiltProject& project, std::size_t commit_count,
                         const std::string& format = "json") {
  return project.run_perfcheck(
      {"bisect", fmt::format("HEAD~{}", commit_count), "HEAD", "app", "-f", format});
}

TEST_CASE(
    "bisect finds the first bad commit, skips unbuildable commits and preserves the working tree") {
  const BuiltProject project;
  add_commits(project, {400, 400, 400, 0, 400, 420, 420, 0, 420});
  project.run_shell("echo mine > source.txt; echo staged > new; git add new; rm ~/builds");
  const Strings state_command{"sh", "-c",
                              "cksum .git/index .git/HEAD source.txt app.txt; git for-each-ref"};
  const std::string state_before = project.run_program(state_command).out;
  const ProcessResult result = run_bisect(project, 9, "text");

  CHECK(result.exit_code == 1);
  CHECK(result.out.starts_with(
      fmt::format("First bad commit: {:.10} Take 420\n", project.resolve_revision("HEAD~3"))));
  CHECK_THAT(result.out, has_text("gemm in app is 5.0% slower") && has_text("skipped"));
  CHECK(project.run_program(state_command).out == state_before);
  CHECK(project.run_program({"sh", "-c", "grep -v .perfcheck/base ~/builds"}).out.empty());
  CHECK(project
            .run_program(
                {"sh", "-c",
                 "grep -c " + project.resolve_revision("HEAD~9").substr(0, 12) + " ~/builds"})
            .out == "1\n");
}

TEST_CASE("bisect does not report an earlier, smaller slowdown as the first bad commit") {
  const BuiltProject project;
  add_commits(project, {412, 412, 412, 600, 600});
  CHECK(run_bisect(project, 5).parse_output().at_pointer("/bisect/culprit").as_string() ==
        project.resolve_revision("HEAD~1"));
}

TEST_CASE("bisect searches the second parent of a merge commit") {
  const BuiltProject project;
  project.run_shell("git tag good; git checkout -qb side");
  add_commits(project, {400, 500, 500});
  project.run_shell(
      "git checkout -q main; git commit -q --allow-empty -m Other; git merge -q --no-edit side");
  CHECK(project.run_perfcheck({"bisect", "good", "main", "app", "-f", "json"})
            .parse_output()
            .at_pointer("/bisect/culprit")
            .as_string() == project.resolve_revision("side~1"));
}

TEST_CASE("bisect reports no first bad commit unless it can confirm one") {
  const BuiltProject project;
  SECTION("after an unbuildable commit") {
    add_commits(project, {400, 0, 500, 500});
    const ProcessResult result = run_bisect(project, 4);
    CHECK(result.exit_code == 3);
    CHECK(result.parse_output().at_pointer("/bisect/culprit").is_null());
    CHECK(result.parse_output().at_pointer("/bisect/suspects").as_array().size() == 2);
  }
  SECTION("in steps of 1%") {
    add_commits(project, {404, 408, 412, 416, 420});
    const ProcessResult result = run_bisect(project, 5, "text");
    CHECK(result.exit_code == 3);
    CHECK(result.out.starts_with("No single commit"));
  }
  SECTION("when nothing is slower") {
    add_commits(project, {500, 400});
    const ProcessResult result = run_bisect(project, 2, "text");
    CHECK(result.exit_code == 0);
    CHECK(result.out.starts_with("Nothing to bisect"));
  }
  SECTION("when every commit runs the working tree's code") {
    add_commits(project, {400, 500});
    project.edit_file("perfcheck.toml", "\"app.txt\"",
                      "'" + project.get_path("app.txt").native() + "'");
    CHECK(run_bisect(project, 2).exit_code == 3);
  }
}

TEST_CASE("bisect rejects invalid operands") {
  const BuiltProject project;
  add_commits(project, {500});
  CHECK_THAT(project.run_perfcheck({"bisect", "HEAD", "HEAD~1", "app"}).err,
             has_diagnostic("git.not_an_ancestor", {{"first", "HEAD"}}));
  CHECK_THAT(project.run_perfcheck({"bisect", "nowhere", "HEAD", "app"}).err,
             has_diagnostic("git.unknown_revision", {{"revision", "nowhere"}}));
  CHECK_THAT(project.run_perfcheck({"bisect", "HEAD~1", "HEAD", "ap"}).err,
             has_diagnostic("common.closest_choice", {{"choice", "app"}}));
  CHECK(project.run_perfcheck({"bisect", "HEAD~1", "HEAD"}).exit_code == 2);
}

TEST_CASE("bisecting 1000 commits takes at most 10 steps, or 16 with a long unbuildable range") {
  std::vector<Commit> commits;
  commits.reserve(1000);
  for (int i = 0; i < 1000; ++i)
    commits.emplace_back(std::to_string(i), "", Strings{std::to_string(i - 1)});
  const std::size_t first_bad_index = GENERATE(0U, 137U, 700U, 999U);
  const bool has_unbuildable_range = GENERATE(false, true);

  Bisection bisection(commits);
  int step_count = 0;
  for (; const auto next_index = bisection.select_next_commit(); ++step_count) {
    const bool is_unbuildable = has_unbuildable_range && *next_index > 400 && *next_index < 600;
    bisection.mark_commit(*next_index, is_unbuildable                   ? BisectionMark::skipped
                                       : *next_index >= first_bad_index ? BisectionMark::bad
                                                                        : BisectionMark::good);
  }
  CHECK(bisection.get_candidate_commits() == std::vector{first_bad_index});
  CHECK(step_count <= (has_unbuildable_range ? 16 : 10));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
