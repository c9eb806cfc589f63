#include "harness/config/suite.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

TEST_CASE("the suite file is searched for in parent directories up to the repository root") {
  const Sandbox sandbox;
  const auto find_suite_file = [&] {
    return require_nearest_suite_file(sandbox.get_path("src/deep"));
  };
  const auto is_not_found = has_diagnostic("config.suite_not_found", {{"file", "perfcheck.toml"}});
  sandbox.write_file("perfcheck.toml",
                     "[[workload]]\nname = \"gemm\"\ncommand = [\"build/gemm\"]\n");
  sandbox.write_file("src/deep/file", "");
  CHECK_THAT(catch_error(find_suite_file), is_not_found);

  sandbox.write_file(".git/HEAD", "");
  CHECK(find_suite_file() == sandbox.get_path("perfcheck.toml"));

  sandbox.write_file("src/.git", "");
  const CaughtError error = catch_error(find_suite_file);
  CHECK_THAT(error, is_not_found);
  CHECK_THAT(format_message(error.diagnostic).hint, has_text("perfcheck init"));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
