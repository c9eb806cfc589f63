// Tests that require a real GPU, because they use the CUDA runtime or PyTorch.

#include <fmt/format.h>

#include "tests/gpu/tools.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

Strings make_pytorch_profile_arguments(const Sandbox& sandbox, const char* counters) {
  return {"profile",
          "--counters",
          counters,
          "-f",
          "json",
          "--range",
          "measure",
          "--",
          require_python_with_torch(sandbox),
          build_directory + "/tests/workloads/train.py"};
}

TEST_CASE("a program on the CUDA runtime is traced", "[real-gpu]") {
  if (!uses_real_gpu()) SKIP("the CUDA runtime cannot run on the fake driver");
  const ProcessResult profile =
      Sandbox().run_perfcheck({"profile", "-f", "json", "--", "demo-image"});

  CHECK(get_number_at(profile.get_item("brighten(float *)"), "/launches") == 200);
  CHECK(get_number_at(profile.get_item("memset"), "/launches") == 1);
}

TEST_CASE("a slowdown of work that the host does not launch directly is detected", "[real-gpu]") {
  if (!uses_real_gpu()) SKIP("the CUDA runtime cannot run on the fake driver");
  const auto [mode, launch_count] = GENERATE(table<std::string, int>({{"conditional", 40},
                                                                      {"conditional_only", 40},
                                                                      {"node_update", 10},
                                                                      {"graph_update", 10},
                                                                      {"branches", 10}}));
  CAPTURE(mode);
  const Sandbox sandbox;
  const Strings command{"profile", "-f",      "json", "--counters", "none",
                        "--range", "measure", "--",   "indirect",   mode};
  const json::object base = sandbox.run_perfcheck(command).get_item("run_target(int)");
  sandbox.write_file("planted", "");
  const json::object candidate = sandbox.run_perfcheck(command).get_item("run_target(int)");

  CHECK(get_number_at(base, "/launches") == launch_count);
  CHECK(get_number_at(candidate, "/mean_ns") / get_number_at(base, "/mean_ns") ==
        Approx(1.5).margin(0.1));
}

TEST_CASE("work launched from the device exits with 3", "[real-gpu]") {
  if (!uses_real_gpu()) SKIP("the CUDA runtime cannot run on the fake driver");
  const Sandbox sandbox;

  CHECK_THAT(sandbox.run_perfcheck({"profile", "--", "indirect", "device_launch"}).err,
             has_diagnostic("trace.device_graph_launch"));
  CHECK_THAT(sandbox.run_perfcheck({"profile", "--", "indirect-rdc", "child_kernel"}).err,
             has_diagnostic("trace.dynamic_parallelism"));
}

TEST_CASE("the demo detects its slowdown in real kernels", "[real-gpu][checkout]") {
  const ProcessResult demo =
      Sandbox().run_program({fmt::format("{}/configs/demo/run", source_directory),
                             fmt::format("{}/bin/perfcheck", build_directory)});

  CHECK(demo.exit_code == 0);
  CHECK_THAT(demo.out,
             has_text("Using real CUDA kernels") && has_text("Regressed: brighten in image"));
}

TEST_CASE("PyTorch's backward pass is inside the range that the main thread opened", "[real-gpu]") {
  const Sandbox sandbox;
  const ProcessResult profile =
      sandbox.run_perfcheck(make_pytorch_profile_arguments(sandbox, "needed"));

  CHECK_THAT(profile.out, has_text("\"sol_sm\"") || has_text("ERR_NVGPUCTRPERM"));
  CHECK(get_number_at(profile.get_item("backward"), "/launches") >= 20);
  CHECK(get_number_at(profile.get_item("measure"), "/launches") >
        get_number_at(profile.get_item("backward"), "/launches"));
}

// If CUPTI already has a subscriber, some PyTorch versions disable GPU profiling and others take
// over its activity records.
TEST_CASE("torch.profiler inside the workload leaves a complete trace or is reported",
          "[real-gpu]") {
  const Sandbox sandbox;
  const Strings command = make_pytorch_profile_arguments(sandbox, "none");
  const ProcessResult profile = sandbox.run_perfcheck(command + Strings{"--profiler"});

  if (profile.exit_code == 0) {
    CHECK(profile.get_item("measure").at("launches") ==
          sandbox.run_perfcheck(command).get_item("measure").at("launches"));
  } else {
    CHECK(profile.exit_code == 3);
    CHECK_THAT(profile.err, has_text("torch.profiler"));
  }
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
