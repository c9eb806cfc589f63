// The steps of the nightly CI templates, with an improvement on the V100, a regression on the A40
// and no runner for the H100.

#include "tests/support/ci_platform.hpp"
#include "tests/support/gpu_pool.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

struct NightlyProject : GpuPoolProject {
  NightlyProject() {
    record_and_commit();
    write_file("gemm-0.txt", make_gemm_script(300));
    write_file("gemm-1.txt", make_gemm_script(500));
    commit_all();
    run_shell(
        R"(git clone -q --bare . ../origin
git -C ../origin config receive.advertisePushOptions true
find . -mindepth 1 -delete; git clone -q --depth 1 "file://$PWD/../origin" .)");
    env["RUNNER"] = source_directory + "/tests/fakes/ci/job_runner.py";
    env["CI_COMMIT_SHA"] = env["GITHUB_SHA"] =
        run_program({"git", "rev-parse", "HEAD"}).out.substr(0, 40);
    env["CI_COMMIT_BRANCH"] = env["GITHUB_REF_NAME"] = "main";
  }

  void run_measurement_jobs(const std::string& job) const {
    run_shell(R"(device=0; for gpu in v100 a40; do for shard in 1 2; do
  CUDA_VISIBLE_DEVICES=$device GPU=$gpu SHARD=$shard \
  MATRIX_GPU=$gpu MATRIX_SHARD=$shard python3 "$RUNNER" )" +
              job + "; done; device=1; done");
  }

  void check_remote_refs() const {
    CHECK(run_program(
              {"git", "-C", "../origin", "diff", "--name-only", "main", "perfcheck-baselines"})
              .out == "baselines/v100-sxm2-16gb/gemm.toml\n");
    run_shell("git -C ../origin rev-parse --verify refs/perfcheck/history");
  }
};

TEST_CASE(
    "GitHub's nightly workflow reports once, pushes the history and proposes the improved "
    "baseline") {
  NightlyProject project;
  set_github_environment(project, R"({"schedule": "17 2 * * *"})");
  project.env["GITHUB_EVENT_NAME"] = "schedule";
  project.env["GITHUB_REF"] = "refs/heads/main";
  project.env["GITHUB_BASE_REF"] = "";
  project.write_file("../tools/gh", "#!/bin/sh\necho \"$@\" >> ~/gh; echo 0\n");
  project.run_shell("chmod +x ../tools/gh");
  project.env["PATH"] = project.get_path("../tools").native() + ":" + project.env["PATH"];
  project.run_measurement_jobs("github nightly.yml measure");

  CHECK(project.run_program({"python3", project.env["RUNNER"], "github", "nightly.yml", "report"})
            .exit_code == 1);
  CHECK_THAT(project.read_text("../summary.md"),
             has_text("| `gemm` | **+16.7% regressed** | **-16.7% improved** | **missing** |") &&
                 has_text("No drift"));
  CHECK_THAT(project.read_text("../home/gh"),
             has_text("pr create --head perfcheck-baselines --base main"));
  CHECK(project.has_file("../artifacts/perfcheck-nightly/history.html"));
  project.check_remote_refs();
}

TEST_CASE(
    "GitLab's nightly template reports once, pushes the history and proposes the improved "
    "baseline") {
  NightlyProject project;
  project.env.insert({{"CI", "true"},
                      {"GITLAB_CI", "true"},
                      {"CI_PROJECT_DIR", project.get_path()},
                      {"CI_DEFAULT_BRANCH", "main"},
                      {"PERFCHECK_REMOTE", "../origin"}});
  project.run_measurement_jobs("gitlab nightly.yml .perfcheck-shard");
  const ProcessResult report = project.run_program(
      {"python3", project.env["RUNNER"], "gitlab", "nightly.yml", ".perfcheck-nightly"});

  CHECK(report.exit_code == 1);
  CHECK_THAT(report.out, has_text("missing") && has_text("No drift"));
  CHECK_THAT(project.read_text("../artifacts/junit"), has_text("<failure") && has_text("<error"));
  project.check_remote_refs();
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
