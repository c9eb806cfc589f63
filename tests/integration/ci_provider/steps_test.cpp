// The steps of action.yml, of the example workflows and of GitLab's template.

#include "tests/support/ci_platform.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

struct Pipeline : HostedProject {
  Pipeline() {
    move_to_origin();
    fetch_and_check_out(test_merge_id);
  }

  ProcessResult run_job(Strings arguments) const {
    arguments.insert(arguments.begin(),
                     {"python3", source_directory + "/tests/fakes/ci/job_runner.py"});
    ProcessResult finished = run_with_api_server(*this, arguments);
    CHECK_THAT(finished.out + finished.err,
               !test::has_text(test_api_token) && !test::has_text("Traceback"));
    return finished;
  }

  [[nodiscard]] json::value read_outputs() const {
    return parse_json(read_text("../outputs.json"), "outputs");
  }
};

TEST_CASE("the action fails a slowdown, and its artifact can be accepted without a GPU") {
  Pipeline pipeline;
  set_github_environment(pipeline);
  const Strings job{"github", GENERATE("self-hosted.yml", "container.yml"), "perfcheck"};
  const ProcessResult failed = pipeline.run_job(job);

  CHECK(failed.exit_code == 1);
  CHECK_THAT(failed.out, has_text("Regressed: gemm") && has_text("::error file=perfcheck.toml") &&
                             !has_text("::total"));
  CHECK_THAT(pipeline.read_text("../summary.md"), has_text("Regressed"));
  CHECK_THAT(get_single_comment(pipeline), has_text("Regressed"));
  CHECK(pipeline.read_outputs().at("verdict") == "regressed");
  CHECK(pipeline.read_outputs().at("exit-code") == "1");

  pipeline.run_shell(
      "LD_LIBRARY_PATH= perfcheck accept ../artifacts/perfcheck-result/result.json --reason FP32");
  CHECK(pipeline.run_job(job).exit_code == 0);
  CHECK_THAT(get_single_comment(pipeline), has_text("Accepted slowdowns") && has_text("FP32"));
}

TEST_CASE("the action does not shell-expand its inputs, and publishes a check that cannot start") {
  Pipeline pipeline;
  set_github_environment(pipeline);
  const ProcessResult unknown_workload =
      pipeline.run_job({"github", "container.yml", "perfcheck", "workloads=$(touch${IFS}ran) *"});
  CHECK(unknown_workload.exit_code == 2);
  CHECK_FALSE(pipeline.has_file("ran"));
  CHECK_THAT(get_single_comment(pipeline), has_text("Incomplete"));
  CHECK(pipeline.read_outputs().at("exit-code") == "2");
  CHECK_THAT(pipeline.run_job({"github", "container.yml", "perfcheck", "strict=yes"}).out,
             has_text("'strict' must be true or false"));
}

TEST_CASE("a fork's job only measures, and a second workflow posts its result") {
  Pipeline pipeline;
  set_github_environment(pipeline);
  pipeline.write_file("../server.json", R"({"token": "read-only"})");
  const ProcessResult measured = pipeline.run_job({"github", "forks.yml", "perfcheck"});
  CHECK(measured.exit_code == 1);
  CHECK(read_server_state(pipeline, "log").empty());

  pipeline.run_shell("find . -mindepth 1 -delete");
  set_github_environment(pipeline,
                         R"({"workflow_run": {"id": 100, "event": "pull_request", "head_sha": "abc",
    "head_branch": "feature", "head_repository": {"full_name": "guest/app"}}})");
  pipeline.env["GITHUB_BASE_REF"] = pipeline.env["GITHUB_REF"] = "";
  pipeline.write_file("../server.json", R"({"pulls": [{"number": 7,
    "head": {"label": "guest:feature", "sha": "abc", "repo": {"full_name": "guest/app"}}}]})");
  CHECK(pipeline.run_job({"github", "forks-comment.yml", "comment"}).exit_code == 0);
  CHECK_THAT(
      get_single_comment(pipeline),
      has_text("Regressed") && has_diagnostic("ci.comment_footer", {{"is_from_fork", true}}));
}

TEST_CASE("both sides can be built without a GPU, and measured without a build") {
  HostedProject project;
  project.run_shell("git checkout -q feature");
  for (const std::string branch : {"main", "feature"}) {
    project.run_shell("git checkout -q " + branch);
    project.edit_file("perfcheck.toml", "\"app.txt\"", "\"build/app.txt\"");
    project.edit_file("perfcheck.toml", "cp source.txt app.txt", "exit 1");
    project.run_shell("git rm -rq baselines && git commit -qam build");
  }
  project.move_to_origin();
  project.fetch_and_check_out(project.test_merge_id);
  set_github_environment(project);
  project.env["BUILD"] = "mkdir build && cp source.txt build/app.txt";
  const auto run_job = [&](const std::string& name, const std::string& visible_devices) {
    return run_with_api_server(
        project,
        {"env", "CUDA_VISIBLE_DEVICES=" + visible_devices, "python3",
         source_directory + "/tests/fakes/ci/job_runner.py", "github", "build-on-cpu.yml", name});
  };
  REQUIRE(run_job("build", "").exit_code == 0);
  project.run_shell("find . -mindepth 1 -delete && rm -r ../tmp/*");
  project.fetch_and_check_out(project.test_merge_id);
  CHECK_THAT(run_job("measure", "0").out, has_text("Regressed: gemm in app is 10.0% slower"));
}

TEST_CASE("GitLab's template fails a slowdown, with its reports and one note") {
  Pipeline pipeline;
  set_gitlab_environment(pipeline);
  pipeline.env["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = pipeline.target_tip_id;
  pipeline.env["PERFCHECK_OPTIONS"] = "--strict a*";
  CHECK(pipeline.run_job({"gitlab"}).exit_code == 1);
  CHECK_THAT(pipeline.read_text("../artifacts/junit"), has_text("<failure"));
  CHECK_THAT(pipeline.read_text("../artifacts/codequality"),
             has_text("critical") && has_text("gemm"));
  CHECK_THAT(get_single_comment(pipeline), has_text("Regressed"));
  CHECK(pipeline.run_program({"git", "status", "--porcelain"}).out.empty());

  pipeline.set_gemm_duration(400);
  CHECK(pipeline.run_job({"gitlab"}).exit_code == 0);
  CHECK_THAT(get_single_comment(pipeline), has_text("Passed"));

  pipeline.env["PERFCHECK_TOKEN"] = "";
  CHECK(pipeline.run_job({"gitlab"}).exit_code == 0);
  pipeline.env["CUDA_VISIBLE_DEVICES"] = "";
  CHECK(pipeline.run_job({"gitlab"}).exit_code == 3);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
