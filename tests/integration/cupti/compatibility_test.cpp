// GPU work that some release of CUPTI omits or mislabels is measured correctly, or exits with 3.

#include <fmt/format.h>

#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

struct SandboxWithCupti12 : Sandbox {
  SandboxWithCupti12() {
    env["PERFCHECK_CUPTI"] =
        uses_real_gpu() ? real_cupti_12 : fakes_directory + "/cupti12/libcupti.so.12";
  }
};

double get_launch_count(const ProcessResult& profile, std::string_view name) {
  return get_number_at(profile.get_item(name), "/launches");
}

TEST_CASE("kernels in a conditional node are in the range of their graph launch", "[any-gpu]") {
  const std::string script =
      "capture-conditional { launch body 2 200 } launch-graph 3 push measure launch-graph 10 pop "
      "push later launch-graph 4 pop";
  const Sandbox sandbox;

  const ProcessResult unfiltered = sandbox.profile_script(script);
  CHECK(get_launch_count(unfiltered, "body") == 34);
  CHECK(get_launch_count(unfiltered, "measure") == 20);
  CHECK(get_launch_count(unfiltered, "later") == 8);
  CHECK(get_launch_count(sandbox.profile_script(script, {"--range", "measure"}), "body") == 20);
}

TEST_CASE("a conditional node under CUPTI 12.6 exits with 3 and requires CUPTI 12.8", "[any-gpu]") {
  const ProcessResult profile = SandboxWithCupti12().profile_script(
      "capture-conditional { launch body 1 200 } launch-graph 3 launch other 1 200 sync");

  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err,
             has_diagnostic_with_hint("trace.conditional_graph_node") && has_text("12.8"));
}

TEST_CASE("a conditional node is traced under CUPTI 12.8") {
  SandboxWithCupti12 sandbox;
  sandbox.env["FAKE_CUPTI"] = "26";
  CHECK(get_launch_count(
            sandbox.profile_script("capture-conditional { launch body 1 200 } launch-graph 3"),
            "body") == 3);
}

TEST_CASE("an updated graph node is traced under its new name", "[any-gpu]") {
  const ProcessResult profile = Sandbox().profile_script(
      "capture { launch first 1 200 } launch-graph 3 update-node second 200 launch-graph 5");

  CHECK(get_launch_count(profile, "first") == 3);
  CHECK(get_launch_count(profile, "second") == 5);
}

TEST_CASE("under CUPTI 12 a node with an updated kernel or shape exits with 3 and requires 13.0",
          "[any-gpu]") {
  const std::string update = GENERATE("update-node second 200", "grid 2 update-node first 200");
  const ProcessResult profile = SandboxWithCupti12().profile_script(
      fmt::format("capture {{ launch first 1 200 }} launch-graph 3 {} launch-graph 5", update));

  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err, has_diagnostic_with_hint("trace.updated_graph_node") && has_text("13.0"));
}

TEST_CASE("under CUPTI 12 a node with only updated arguments is traced", "[any-gpu]") {
  const ProcessResult profile = SandboxWithCupti12().profile_script(
      "capture { launch k 1 200 } launch-graph 3 update-node k 400 launch-graph 5");

  CHECK(get_launch_count(profile, "k") == 8);
  CHECK(get_number_at(profile.get_item("k"), "/total_ns") == Approx(2'600'000).epsilon(0.1));
}

TEST_CASE("a device-launchable graph exits with 3", "[any-gpu]") {
  const ProcessResult profile =
      Sandbox().profile_script("device-launchable graph 3 { launch k 1 200 } sync");

  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err, has_diagnostic_with_hint("trace.device_graph_launch") &&
                              has_text("collector = \"file\""));
}

TEST_CASE("a module exits with 3 only if it uses dynamic parallelism") {
  const auto [cubin, exit_code] =
      GENERATE(table<std::string, int>({{"no-cdp", 0}, {"cdp1", 3}, {"cdp2", 3}}));
  const ProcessResult profile = Sandbox().profile_script(
      fmt::format(R"(load-module "{}/tests/{}.cubin" launch k 1 200)", build_directory, cubin));

  CHECK(profile.exit_code == exit_code);
  CHECK(has_diagnostic("trace.dynamic_parallelism").match(profile.err) == (exit_code == 3));
}

TEST_CASE("a kernel that is loaded after a module is unloaded has its own name", "[any-gpu]") {
  const ProcessResult profile = Sandbox().profile_script(
      "launch first 2 200 sync unload launch second 3 200 sync unload launch third 4 200");

  CHECK(get_launch_count(profile, "first") == 2);
  CHECK(get_launch_count(profile, "second") == 3);
  CHECK(get_launch_count(profile, "third") == 4);
}

TEST_CASE("local memory is measured although CUPTI reports zero", "[any-gpu]") {
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = GENERATE("", "kernel-handles");
  const ProcessResult profile = sandbox.profile_script(
      "launch without 1 10 local 256 launch with 1 10 graph 1 { launch captured 1 10 }");

  CHECK(get_number_at(profile.get_item("without"), "/metrics/local_memory") == 0);
  CHECK(get_number_at(profile.get_item("with"), "/metrics/local_memory") == 256);
  CHECK(get_number_at(profile.get_item("captured"), "/metrics/local_memory") == 256);
}

TEST_CASE(
    "new local memory fails its gate, and register-spill is the first rule without counters") {
  const Sandbox sandbox;
  sandbox.declare_app("launch k 20 100", "gate = ['duration', 'local_memory']");
  REQUIRE(sandbox.run_perfcheck({"record", "--counters", "none"}).exit_code == 0);
  REQUIRE(sandbox.run_perfcheck().exit_code == 0);

  sandbox.write_file("app.txt", "local 64 launch k 20 100");
  CHECK(sandbox.run_perfcheck().exit_code == 1);
  sandbox.write_file("app.txt", "local 64 launch k 20 150");
  const ProcessResult check = sandbox.run_perfcheck({"--counters", "none", "--format", "json"});
  CHECK(json::value(check.get_item("k")).at_pointer("/advice/0/rule") == "register-spill");
}

TEST_CASE("using a GPU that is newer than CUPTI exits with 3 and names the required version") {
  Sandbox sandbox;
  sandbox.env["FAKE_GPUS"] = "h100,b200";
  sandbox.env["FAKE_CUDA"] = "12080";
  CHECK(sandbox.profile_script("launch k 1 10").exit_code == 0);

  const ProcessResult profile = sandbox.profile_script("device 1 launch k 1 10");
  CHECK(profile.exit_code == 3);
  CHECK_THAT(profile.err, has_diagnostic("trace.unsupported_gpu",
                                         {{"gpu", "NVIDIA B200"}, {"min_cupti_version", "12.8"}}));

  sandbox.env["FAKE_FAULT"] = "subscribe-15";
  CHECK_THAT(sandbox.profile_script("device 1 launch k 1 10").err,
             has_diagnostic("trace.unsupported_gpu", {{"min_cupti_version", "12.8"}}));
}

TEST_CASE("a GPU with limited profiler support reports its available counters") {
  Sandbox sandbox;
  sandbox.env["FAKE_FAULT"] = "limited";
  const json::object item =
      sandbox.profile_script("launch k 9 10", {"--counters", "all"}).get_item("k");

  CHECK(get_number_at(item, "/metrics/occupancy") > 0);
  CHECK_FALSE(item.at("metrics").as_object().contains("sol_dram"));
  CHECK(item.at("no_counters") == "unavailable");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
