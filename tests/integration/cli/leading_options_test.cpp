#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("an option before the subcommand applies to it, unless the subcommand repeats it") {
  const Sandbox sandbox;
  sandbox.declare_app("launch gemm 50 400 sync");
  sandbox.run_shell("mkdir suite && mv perfcheck.toml app.txt suite");
  const auto recorded =
      sandbox.run_perfcheck({"-c", "suite", "-q", "--counters", "none", "record"});
  CHECK(recorded.exit_code == 0);
  CHECK(recorded.err.empty());
  CHECK(sandbox.take_replay_log().empty());

  CHECK(
      sandbox.run_perfcheck({"-f", "json", "-c", "suite", "check"}).parse_output().at("verdict") ==
      "passed");
  CHECK(sandbox.run_perfcheck({"-f", "json", "-c", "suite", "report", "-f", "junit"})
            .out.starts_with("<?xml"));
  CHECK(sandbox.run_perfcheck({"--target", "missing", "-c", "suite", "check"}).exit_code == 2);
}

TEST_CASE("a leading --base is not taken for the files of compare --base") {
  const Sandbox sandbox;
  sandbox.write_file("a.json", sandbox.profile_script("launch gemm 50 400 sync").out);
  CHECK(sandbox.run_perfcheck({"--base", "HEAD", "compare", "a.json", "a.json"}).exit_code == 0);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
