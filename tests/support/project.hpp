#pragma once

#include <optional>
#include <string>

#include "tests/support/checks.hpp"
#include "tests/support/sandbox.hpp"

namespace perfcheck::test {

/// Returns a workload script whose kernel `gemm` runs for `duration_us` microseconds.
inline std::string make_gemm_script(int duration_us) {
  return "launch gemm 50 " + std::to_string(duration_us) + " launch scale 50 200 sync";
}

/// Checks that `result`, a run with JSON output, exits with 1 and that the item `item_name` of its
/// first workload fails, with a candidate-to-base duration ratio of `expected_ratio` if given.
inline void check_item_regressed(const ProcessResult& result, std::string_view item_name,
                                 std::optional<double> expected_ratio = {}) {
  const json::object item = result.get_item(item_name);
  CHECK(result.exit_code == 1);
  CHECK(item.contains("fails"));
  if (expected_ratio)
    CHECK(get_number_at(item, "/ratio") == Approx(*expected_ratio).margin(0.0005));
}

/// A repository whose `build` copies source.txt to the workload script app.txt, with the baseline
/// committed on `main`. Each build appends its working directory to ../home/builds.
struct BuiltProject : Sandbox {
  static constexpr const char* baseline_path = "baselines/h100-80gb-hbm3/app.toml";

  /// `workload_settings` and `suite_settings` are TOML lines for the table of the workload `app`
  /// and for the top level of perfcheck.toml.
  explicit BuiltProject(std::string_view workload_settings = {},
                        const std::string& suite_settings = {}) {
    env.insert({{"GIT_AUTHOR_NAME", "Test"},
                {"GIT_AUTHOR_EMAIL", "test@example.com"},
                {"GIT_COMMITTER_NAME", "Test"},
                {"GIT_COMMITTER_EMAIL", "test@example.com"}});
    declare_app("", workload_settings);
    write_file("perfcheck.toml", "build = 'pwd >> ~/builds; cp source.txt app.txt'\n" +
                                     suite_settings + "\n" + read_text("perfcheck.toml"));
    write_file(".gitignore", "app.txt\n");
    set_gemm_duration(400);
    record_and_commit();
  }

  void set_gemm_duration(int duration_us) const {
    write_file("source.txt", make_gemm_script(duration_us));
  }

  void record_and_commit() const {
    REQUIRE(run_perfcheck({"record"}).exit_code == 0);
    commit_all();
  }

  [[nodiscard]] std::string resolve_revision(const std::string& revision) const {
    return run_program({"git", "rev-parse", revision}).out.substr(0, 40);
  }

  /// Returns the `verdict` in the saved result of the last check.
  [[nodiscard]] std::string read_saved_verdict() const {
    return ProcessResult{.out = read_text(".perfcheck/result.json")}
        .parse_output()
        .at("verdict")
        .as_string()
        .c_str();
  }

  [[nodiscard]] int count_base_builds() const {
    return std::stoi(run_program({"sh", "-c", "grep -c .perfcheck/base ~/builds"}).out);
  }
};

}  // namespace perfcheck::test
