// Tests tagged [slurm] need a running Slurm cluster and run serially: `ci/pixi run test-slurm`.

#include <csignal>
#include <cstdlib>

#include "tests/support/gpu_pool.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

constexpr const char* two_model_slurm_settings =
    "[slurm]\n[[gpu]]\nname = 'v100'\n[[gpu]]\nname = 'a40'\n";

void require_slurm() {
  if (std::getenv("PERFCHECK_TEST_SLURM") == nullptr)
    SKIP("PERFCHECK_TEST_SLURM is not set; run `ci/pixi run test-slurm`");
}

/// Returns false if the Slurm queue still has jobs after a timeout of 60 seconds.
bool wait_until_queue_empty(const GpuPoolProject& project) {
  return project
             .run_program(
                 {"timeout", "60", "sh", "-c", "while squeue -h | grep -q .; do sleep 0.2; done"})
             .exit_code == 0;
}

TEST_CASE("sbatch receives the site's settings and no token, and a rejected submission exits 3") {
  GpuPoolProject project(R"([slurm]
account = "a b"
partition = "all"
time = "90m"
[[gpu]]
name = "v100"
[[gpu]]
name = "a40"
constraint = "x&y"
options = ["--exclusive"]
)");
  project.write_file(
      "../tools/sbatch",
      "#!/bin/sh\nprintf '%s|' \"$@\" >> ~/arguments; env >> ~/env; echo queue full >&2; exit 1");
  project.run_shell("cd ../tools; chmod +x sbatch; ln -s /bin/true scancel");
  project.env["PATH"] = project.get_path("../tools").native() + ":" + project.env["PATH"];
  project.env["GITHUB_TOKEN"] = "secret-of-the-job";
  project.env["INDEX"] = "https://me:secret-of-the-job@example.com";
  const ProcessResult sweep = project.run_perfcheck({"sweep"});

  CHECK(sweep.exit_code == 3);
  CHECK_THAT(sweep.out,
             has_diagnostic(
                 "process.nonzero_exit",
                 {{"subject", Diagnostic("slurm.program", {{"name", "sbatch"}})}, {"status", 1}}) &&
                 has_text("| queue full"));
  CHECK_THAT(project.read_text("../home/arguments"),
             has_text("--gres=gpu:v100:1|--time=90|--partition=all|--account=a b|--parsable|") &&
                 has_text("--gres=gpu:1|--time=90|--partition=all|--account=a "
                          "b|--constraint=x&y|--exclusive|") &&
                 has_text("|--array=0-1|"));
  CHECK_THAT(project.read_text("../home/env"),
             has_text("FAKE_GPUS") && !has_text("secret") && !has_text("CUDA_VISIBLE"));
}

TEST_CASE("Slurm runs a job array for each GPU model, and a slowdown on one model is reported",
          "[slurm]") {
  require_slurm();
  GpuPoolProject project(
      "[slurm]\npartition = 'gpus'\nconstraint = 'fast'\nsetup = 'export SITE=yes'\n" +
      std::string(three_gpu_models));
  project.env["CI_JOB_TOKEN"] = "secret-of-the-job";
  project.write_hook(
      R"(echo $SLURM_ARRAY_JOB_ID >> ~/arrays
[ "$SITE" = yes ] && [ -z "$CI_JOB_TOKEN" ] || exit 1)");
  REQUIRE(project.run_perfcheck({"sweep", "--record"}).exit_code == 0);
  CHECK(project.run_program({"sh", "-c", "sort -u ~/arrays | wc -l"}).out == "3\n");
  project.commit_all();

  project.write_file("gemm-1.txt", make_gemm_script(460));
  const ProcessResult sweep = project.run_perfcheck({"sweep"});
  CHECK(sweep.exit_code == 1);
  CHECK_THAT(sweep.out,
             has_text("regressed on a40 only") && has_diagnostic("judge.base_build_used"));
}

TEST_CASE("the ranks that srun starts are traced", "[slurm]") {
  require_slurm();
  const GpuPoolProject project(
      "[slurm]\n[[gpu]]\nname = 'h100'\n",
      "[[workload]]\nname = 'ranks'\ngpus = 2\n"
      "command = ['srun', 'sh', '-c', 'exec scripted rank$SLURM_PROCID.txt']\n");
  project.write_file("rank0.txt", make_gemm_script(400));
  project.write_file("rank1.txt", "device 1 " + make_gemm_script(400));
  REQUIRE(project.run_perfcheck({"sweep", "--record", "ranks"}).exit_code == 0);
  CHECK_THAT(project.read_text("baselines/h100-80gb-hbm3/ranks.toml"),
             has_text("processes = 2") && has_text("devices = 2"));
  project.commit_all();

  project.write_file("rank1.txt", "device 1 " + make_gemm_script(500));
  const ProcessResult sweep = project.run_perfcheck({"sweep", "ranks", "-f", "json"});
  CHECK(sweep.exit_code == 1);
  CHECK(get_number_at(sweep.get_item("GPU time"), "/ratio") == Approx(7.0 / 6).margin(0.01));
}

TEST_CASE("a GPU model that is never scheduled is missing, and the next sweep runs only its cells",
          "[slurm]") {
  require_slurm();
  const GpuPoolProject project(two_model_slurm_settings +
                               std::string("partition = 'closed'\ngres = 'gpu:a40'\n"));
  project.record_and_commit();
  const ProcessResult sweep = project.run_perfcheck({"sweep", "--wait", "15s", "-f", "json"});
  CHECK(sweep.exit_code == 3);
  CHECK_THAT(find_cell_problem(sweep, "gemm on a40"),
             has_diagnostic("slurm.queue_timeout", {{"reason", "PartitionDown"}}));
  CHECK(get_cell_states(sweep).at("gemm on v100") == "passed");
  CHECK(wait_until_queue_empty(project));

  std::ignore = project.take_run_log();
  project.run_shell("scontrol update partition=closed state=up");
  CHECK(project.run_perfcheck({"sweep"}).exit_code == 0);
  project.run_shell("scontrol update partition=closed state=down");
  CHECK(project.take_run_log() == "gemm 1;scan 1;");
}

TEST_CASE("a node failure leaves its cell without a result", "[slurm]") {
  require_slurm();
  const GpuPoolProject project("[slurm]\noptions = ['--no-requeue']\n[[gpu]]\nname = 'a40'\n");
  project.record_and_commit();
  project.write_hook(
      "[ $1 = gemm ] || { scontrol update nodename=node state=down reason=test; sleep 600; }");
  const ProcessResult sweep = project.run_perfcheck({"sweep", "-f", "json"});
  // The command fails if the node has already resumed.
  project.run_shell("scontrol update nodename=node state=resume || true");

  CHECK(sweep.exit_code == 3);
  CHECK(get_cell_states(sweep).at("gemm on a40") == "passed");
  CHECK(get_cell_states(sweep).at("scan on a40") != "passed");
}

TEST_CASE("a requeued job has a result only after it has run again", "[slurm]") {
  require_slurm();
  const GpuPoolProject project("[slurm]\n[[gpu]]\nname = 'a40'\n");
  project.record_and_commit();
  const bool is_held = GENERATE(false, true);
  project.write_hook(fmt::format(
      "[ -n \"$SLURM_RESTART_COUNT\" ] || {{ scontrol {} ${{SLURM_ARRAY_JOB_ID}}_0; sleep 600; }}",
      is_held ? "requeuehold" : "requeue"));
  const ProcessResult sweep =
      project.run_perfcheck({"sweep", "gemm", "--wait", is_held ? "8s" : "5m"});
  CHECK(sweep.exit_code == (is_held ? 3 : 0));
  CHECK(wait_until_queue_empty(project));
}

TEST_CASE("a job that is allocated the wrong GPU model reports an error", "[slurm]") {
  require_slurm();
  const GpuPoolProject project("[[gpu]]\nname = 'a40'\ngres = 'gpu:v100'\n");
  const ProcessResult sweep = project.run_perfcheck({"sweep", "gemm", "-f", "json"});
  CHECK(sweep.exit_code == 3);
  CHECK_THAT(
      find_cell_problem(sweep, "gemm on a40"),
      has_diagnostic("sweep.wrong_gpu", {{"actual", "v100-sxm2-16gb"}, {"expected", "a40"}}));
}

TEST_CASE("SIGINT cancels the sweep's jobs and no others", "[slurm]") {
  require_slurm();
  const GpuPoolProject project(two_model_slurm_settings);
  project.run_shell("sbatch --partition closed --job-name unrelated --wrap true");
  project.write_hook("kill -INT $PERFCHECK_TEST_PID; sleep 600");
  CHECK(project.run_program({"env", "--default-signal", "perfcheck", "sweep", "--record"})
            .exit_code == -SIGINT);
  CHECK(project.run_program({"squeue", "-h", "--states=PENDING,RUNNING", "--format=%j"}).out ==
        "unrelated\n");
  project.run_shell("scancel --name unrelated");
  CHECK(wait_until_queue_empty(project));
}

TEST_CASE("the jobs of a killed sweep are reused, not resubmitted", "[slurm]") {
  require_slurm();
  const GpuPoolProject project("[slurm]\n[[gpu]]\nname = 'a40'\n");
  // The jobs block until the second sweep has logged that they are queued.
  project.write_file("../home/expected",
                     format_text(Diagnostic("slurm.jobs_still_queued", {{"jobs", 2}})));
  project.write_hook(R"(! mkdir ~/once || kill -KILL $PERFCHECK_TEST_PID
timeout 60 sh -c 'until grep -qsFf ~/expected ~/log; do sleep 0.1; done')");
  CHECK(project.run_perfcheck({"sweep", "--record"}).exit_code == -SIGKILL);
  CHECK(project.run_program({"sh", "-c", "perfcheck sweep --record 2> ~/log"}).exit_code == 0);
  CHECK_THAT(project.read_text("../home/log"),
             has_diagnostic("slurm.jobs_still_queued", {{"jobs", 2}}) &&
                 !has_diagnostic("slurm.array_submitted"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
