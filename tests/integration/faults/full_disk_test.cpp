// A file size limit simulates a full disk, because mounting a small file system needs privileges.

#include <fmt/format.h>

#include "tests/integration/faults/regressed_project.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

/// Runs `command_line` with files limited to `limit_kib`. Both output streams are returned in `out`
/// through a pipe, to which the limit does not apply.
ProcessResult run_with_file_size_limit(int limit_kib, const Sandbox& sandbox,
                                       const std::string& command_line) {
  return sandbox.run_program(
      {"bash", "-o", "pipefail", "-c",
       fmt::format("(ulimit -f {}; {}) 2>&1 | cat", limit_kib, command_line)});
}

TEST_CASE("on a full disk, accept preserves the old baseline and the result") {
  const RegressedProject project;
  project.run_check();
  const std::string old_baseline = project.read_text(RegressedProject::baseline_path);
  REQUIRE(old_baseline.size() > 1024);
  const ProcessResult accept =
      run_with_file_size_limit(GENERATE(0, 1), project, "perfcheck accept --reason Exact");

  CHECK(accept.exit_code == 2);
  CHECK_THAT(accept.out,
             has_diagnostic("file.unwritable", {{"file", RegressedProject::baseline_path},
                                                {"reason", "File too large"}}));
  CHECK(project.read_text(RegressedProject::baseline_path) == old_baseline);
  CHECK(project.run_program({"ls", "-A", "baselines/h100-80gb-hbm3"}).out == "app.toml\n");
  CHECK(project.run_perfcheck({"accept", "--reason", "Exact"}).exit_code == 0);
  CHECK(project.read_text(RegressedProject::baseline_path) != old_baseline);
}

TEST_CASE("if the trace cannot be written, every command is exit 3 and records nothing") {
  const RegressedProject project;
  const std::string old_baseline = project.read_text(RegressedProject::baseline_path);
  for (const char* command : {"record", "check", "sweep --record", "sweep"}) {
    const ProcessResult finished =
        run_with_file_size_limit(64, project, fmt::format("trap '' XFSZ; perfcheck {}", command));
    CHECK(finished.exit_code == 3);
    CHECK_THAT(finished.out, has_diagnostic_with_hint("trace.not_written") && has_text("TMPDIR"));
  }
  CHECK(project.read_text(RegressedProject::baseline_path) == old_baseline);
  CHECK(project.list_unexpected_changes().empty());
}

TEST_CASE("a base checkout that fails on a full disk reports the cause and is recreated later") {
  const RegressedProject project;
  project.run_shell("head -c 600000 /dev/zero > large; git add large; git commit -qm large");
  project.set_gemm_duration(410);
  const ProcessResult failed_check =
      run_with_file_size_limit(512, project, "perfcheck --base HEAD --strict");
  CHECK(failed_check.exit_code == 3);
  CHECK_THAT(failed_check.out, has_text("File too large"));
  // None of the hints for a partial clone applies.
  CHECK_THAT(failed_check.out, !has_text("git archive") &&
                                   !has_diagnostic_with_hint("git.file_unreadable") &&
                                   !has_diagnostic_with_hint("git.file_history_unreadable") &&
                                   !has_diagnostic_with_hint("git.unknown_revision"));

  CHECK(project.run_perfcheck({"--base", "HEAD"}).exit_code == 1);
}

TEST_CASE("on a full disk, history --append leaves the history unchanged") {
  const RegressedProject project;
  project.run_check();
  const ProcessResult append = run_with_file_size_limit(0, project, "perfcheck history --append");

  CHECK(append.exit_code == 3);
  CHECK_THAT(append.out, has_text("File too large"));
  CHECK(project.run_program({"git", "for-each-ref", "refs/perfcheck"}).out.empty());
  CHECK(project.run_perfcheck({"history", "--append"}).exit_code == 0);
}

TEST_CASE("a report that cannot be written completely is an error in every format") {
  const RegressedProject project;
  project.run_check();
  for (const char* format : {"text", "markdown", "html", "json", "junit", "codequality"}) {
    for (const char* file : {"../report", "/dev/full"}) {
      const ProcessResult report = run_with_file_size_limit(
          0, project, fmt::format("perfcheck report -f {} > {}", format, file));
      CHECK(report.exit_code == 2);
      CHECK_THAT(report.out, has_text("error: ") && has_diagnostic("cli.cannot_write_output"));
    }
  }
}

TEST_CASE("a missing .gitignore in .perfcheck is restored before the workload runs") {
  const RegressedProject project;
  project.set_gemm_duration(400);
  project.run_shell("mkdir -p .perfcheck; rm -f .perfcheck/.gitignore");
  project.edit_file(
      "perfcheck.toml", R"("scripted", "app.txt")",
      R"("sh", "-c", "git status --porcelain .perfcheck >> ~/seen; scripted app.txt")");

  project.run_perfcheck();
  CHECK(project.read_text("../home/seen").empty());
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
