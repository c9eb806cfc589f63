// No name makes perfcheck write outside `baselines/` and `.perfcheck/`.

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>

#include "tests/support/project.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::string quote_string(const std::string& text) { return json::serialize(json::value(text)); }

/// Returns path traversal names, all of which resolve to paths inside `sandbox`.
Strings make_traversal_names(const Sandbox& sandbox) {
  return {"..", "../escaped", "../../escaped", "a/../../../escaped",
          sandbox.get_path("../home/escaped")};
}

/// Lists the files outside `.git` that perfcheck must not write, with their checksums.
std::string list_protected_files(const Sandbox& sandbox) {
  return sandbox
      .run_program({"sh", "-c", R"(find .. -type f ! -path '../project/baselines/*/*.toml' \
! -path '../project/.perfcheck/*' ! -path '../project/.git/*' ! -path '../locks/*' ! -name builds \
! -path ../out ! -path ../err ! -path ../replayed -exec cksum {} + | sort)"})
      .out;
}

TEST_CASE("a workload or GPU model name that is a path is rejected") {
  const Sandbox sandbox;
  for (const std::string& name : make_traversal_names(sandbox)) {
    sandbox.declare_app("launch k 5 100", "[[gpu]]\nname = " + quote_string(name));
    CHECK(sandbox.run_perfcheck({"sweep", "--record"}).exit_code == 2);
    sandbox.declare_app("launch k 5 100");
    sandbox.edit_file("perfcheck.toml", R"("app")", quote_string(name));
    CHECK(sandbox.run_perfcheck({"record"}).exit_code == 2);
  }
  CHECK(sandbox.run_program({"ls", "-A"}).out == "app.txt\nperfcheck.toml\n");
}

TEST_CASE("a matrix value that is a path is percent-encoded in the baseline file name") {
  const Sandbox sandbox;
  sandbox.declare_app("launch k 5 100", "env.V = '{v}'\nmatrix.v = ['/../../../escaped']");
  const std::string initial_files = list_protected_files(sandbox);

  CHECK(sandbox.run_perfcheck({"sweep", "--record"}).exit_code == 0);
  CHECK(sandbox.has_file("baselines/h100-80gb-hbm3/app@v=%2F..%2F..%2F..%2Fescaped.toml"));
  CHECK(list_protected_files(sandbox) == initial_files);
}

TEST_CASE("workload names and GPU keys in a result cannot cause path traversal") {
  const BuiltProject project;
  project.set_gemm_duration(600);
  const std::string result = project.run_perfcheck({"check", "-f", "json"}).out;
  const std::string original_name = GENERATE("app", "h100-80gb-hbm3");
  REQUIRE_THAT(result, has_text(quote_string(original_name)));
  const std::string initial_files = list_protected_files(project);

  for (const std::string& name : make_traversal_names(project)) {
    CAPTURE(original_name, name);
    project.write_file(
        ".perfcheck/result.json",
        boost::replace_all_copy(result, quote_string(original_name), quote_string(name)));
    CHECK(project.run_perfcheck({"accept", "--reason", "Exact"}).exit_code == 2);
    CHECK(project.run_perfcheck({"report"}).exit_code == 1);
    CHECK(project.run_perfcheck({"history", "--append"}).exit_code == 0);
  }
  CHECK(list_protected_files(project) == initial_files);
  CHECK(project.run_program({"git", "status", "--porcelain"}).out == " M source.txt\n");
  CHECK_THAT(project.run_program({"git", "ls-tree", "-r", "refs/perfcheck/history"}).out,
             has_text("/times.json") && !has_text("escaped") && !has_text(".."));
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
