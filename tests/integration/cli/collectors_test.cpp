// The benchmark and file collectors, and `compare`.

#include <fmt/format.h>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

struct BenchmarkProject : Sandbox {
  explicit BenchmarkProject(std::string_view cases, std::string_view extra_settings = {}) {
    write_file("cases.txt", cases);
    write_file("perfcheck.toml",
               fmt::format("[[workload]]\nname = \"sort\"\ncollector = \"benchmark\"\n"
                           "command = [\"cases\", \"--benchmark_repetitions=3\"]\n{}",
                           extra_settings));
    REQUIRE(run_perfcheck({"record"}).exit_code == 0);
  }

  [[nodiscard]] ProcessResult run_check(std::string_view cases) const {
    write_file("cases.txt", cases);
    write_file("starts.txt", "");
    return run_perfcheck({"--format", "json"});
  }
};

std::string format_benchmark_report(double duration_ns) {
  return fmt::format(
      R"({{"benchmarks": [{{"name": "sort/8", "real_time": {}, "time_unit": "ns"}}]}})",
      duration_ns);
}

const std::string small_case = "small/iterations:10/manual_time";

TEST_CASE(
    "each Google Benchmark case gets a verdict, and a binary without kernels is keyed by CPU") {
  const BenchmarkProject project("small 10\nlarge 900");
  const ProcessResult check = project.run_check("small 15\nlarge 900");

  CHECK(check.exit_code == 1);
  CHECK(get_number_at(check.get_item(small_case), "/ratio") == Approx(1.5));
  CHECK(check.get_item_names().size() == 2);
  CHECK(check.parse_output().at_pointer("/workloads/0/gpu").as_string().starts_with("cpu-"));
  CHECK(project.read_text("starts.txt") == "plain traced plain plain plain plain ");
}

TEST_CASE("a benchmark declared to use no GPU is never traced") {
  const BenchmarkProject project("small 10", "gpu = false");
  CHECK(project.run_check("small 10").exit_code == 0);
  CHECK(project.read_text("starts.txt") == "plain plain ");
}

TEST_CASE("a benchmark's kernels are traced in separate runs and compared per launch",
          "[any-gpu]") {
  const BenchmarkProject project("small 10 sort_kernel 200");
  const ProcessResult unchanged = project.run_check("small 10 sort_kernel 200");
  CHECK(unchanged.exit_code == 0);
  CHECK(unchanged.get_item_names() == Strings{small_case, "sort_kernel"});
  CHECK_FALSE(
      unchanged.parse_output().at_pointer("/workloads/0/gpu").as_string().starts_with("cpu-"));
  CHECK(project.read_text("starts.txt") == "plain traced plain traced ");

  const ProcessResult slower = project.run_check("small 10 sort_kernel 400");
  CHECK(slower.exit_code == 1);
  CHECK(slower.get_item("sort_kernel").at("verdict") == "regressed");
}

TEST_CASE("a case that starts to fail or to skip is exit 3, never an improvement") {
  const BenchmarkProject project("small 10\nlarge 900\nother skip");
  CHECK(project.run_check("small 10\nlarge 900\nother skip").exit_code == 0);

  const ProcessResult skipped = project.run_check("small skip\nlarge 900");
  CHECK(skipped.exit_code == 3);
  CHECK_THAT(skipped.out, has_diagnostic("judge.case_skipped", {{"reason", "needs two GPUs"}}));

  const ProcessResult failed = project.run_check("small error\nlarge 900");
  CHECK(failed.exit_code == 3);
  CHECK_THAT(failed.out, has_diagnostic("judge.case_failed", {{"reason", "out of memory"}}) &&
                             !has_text("improved"));
  CHECK(project.run_perfcheck({"accept", "--reason", "why"}).exit_code == 3);
  CHECK(project.run_perfcheck({"record"}).exit_code == 3);
}

TEST_CASE("a benchmark binary that runs no case is exit 3") {
  const ProcessResult check = BenchmarkProject("small 10").run_check("");
  CHECK(check.exit_code == 3);
  CHECK_THAT(check.out, has_diagnostic("external.no_output_file") &&
                            has_text("Failed to match any benchmarks"));
}

TEST_CASE("the file collector reads the command's output file on a machine without CUDA") {
  Sandbox sandbox;
  sandbox.env["LD_LIBRARY_PATH"] = "";
  sandbox.env["CUDA_VISIBLE_DEVICES"] = "";
  sandbox.write_file("perfcheck.toml",
                     "[[workload]]\nname = \"sort\"\ncollector = \"file\"\ncommand = [\"cp\", "
                     "\"{root}/run.json\", \"{output}\"]");
  sandbox.write_file("run.json", format_benchmark_report(100));
  CHECK_THAT(sandbox.run_perfcheck({"record"}).out, has_text("baselines/cpu-"));
  CHECK(sandbox.run_perfcheck().exit_code == 0);

  sandbox.write_file("run.json", format_benchmark_report(130));
  CHECK(sandbox.run_perfcheck().exit_code == 1);
  sandbox.write_file("run.json", format_benchmark_report(100).substr(0, 30));
  const ProcessResult truncated = sandbox.run_perfcheck();
  CHECK(truncated.exit_code == 3);
  CHECK_THAT(truncated.out, has_diagnostic("json.truncated"));
  CHECK_FALSE(sandbox.has_temporary_files());
}

TEST_CASE("compare treats each file as one run, and more runs detect smaller slowdowns") {
  const Sandbox sandbox;
  Strings multi_run_arguments{"compare"};
  for (const std::string side : {"base", "candidate"}) {
    multi_run_arguments.push_back("--" + side);
    for (int i = 0; i < 5; ++i) {
      sandbox.write_file(multi_run_arguments.emplace_back(fmt::format("{}{}.json", side, i)),
                         format_benchmark_report((side == "base" ? 1000 : 1050) + i));
    }
  }
  sandbox.write_file("slow.json", format_benchmark_report(1300));

  CHECK(sandbox.run_perfcheck({"compare", "base0.json", "base0.json"}).exit_code == 0);
  CHECK(sandbox.run_perfcheck({"compare", "base0.json", "slow.json"}).exit_code == 1);
  CHECK_THAT(
      sandbox.run_perfcheck({"compare", "base0.json", "candidate0.json"}).out,
      has_text("Inconclusive") && has_diagnostic("judge.few_runs", {{"single_run_gap", 0.25}}));
  CHECK(sandbox.run_perfcheck(multi_run_arguments).exit_code == 1);
  CHECK_FALSE(sandbox.has_file(".perfcheck"));
}

TEST_CASE("compare rejects missing, repeated and empty input files") {
  const Sandbox sandbox;
  sandbox.write_file("a.json", format_benchmark_report(100));
  sandbox.write_file("none.json", R"({"benchmarks": []})");

  CHECK(sandbox.run_perfcheck({"compare", "a.json"}).exit_code == 2);
  CHECK_THAT(sandbox.run_perfcheck({"compare", "a.json", "missing.json"}).err,
             has_diagnostic("import.file_not_found", {{"origin", "missing.json"}}));
  CHECK_THAT(
      sandbox.run_perfcheck({"compare", "--base", "a.json", "./a.json", "--candidate", "a.json"})
          .err,
      has_diagnostic("compare.repeated_file"));
  CHECK(sandbox.run_perfcheck({"compare", "a.json", "none.json"}).exit_code == 3);
}

TEST_CASE("two profiles can be compared, but not across GPU models") {
  Sandbox sandbox;
  sandbox.write_file("before.json", sandbox.profile_script("launch k 100 100").out);
  sandbox.write_file("after.json", sandbox.profile_script("launch k 100 110").out);
  sandbox.env["FAKE_GPUS"] = "a40";
  sandbox.write_file("other.json", sandbox.profile_script("launch k 100 300").out);

  CHECK(sandbox.run_perfcheck({"compare", "before.json", "after.json"}).exit_code == 1);
  CHECK(sandbox.run_perfcheck({"compare", "before.json", "other.json"}).exit_code == 3);
}

TEST_CASE("compare --across-gpus labels both GPU models and never fails the gate") {
  Sandbox sandbox;
  sandbox.write_file("h100.json", sandbox.profile_script("launch k 50 100").out);
  sandbox.env["FAKE_GPUS"] = "a40";
  sandbox.write_file("a40.json", sandbox.profile_script("launch k 50 300").out);
  const ProcessResult comparison =
      sandbox.run_perfcheck({"compare", "--across-gpus", "h100.json", "a40.json"});

  CHECK(comparison.exit_code == 0);
  CHECK_THAT(comparison.out,
             has_text("Across GPUs: NVIDIA A40 against NVIDIA H100") && has_text("3.00x"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
