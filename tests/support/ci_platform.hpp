#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/support/paths.hpp"
#include "tests/support/project.hpp"

// Simulated GitHub Actions and GitLab CI jobs for pull request 7, which targets `main`.

namespace perfcheck::test {

inline const std::string test_api_token = "secret-token-0123456789";

inline void set_github_environment(Sandbox& sandbox,
                                   const std::string& event = R"({"number": 7})") {
  sandbox.write_file("../event.json", event);
  const Environment variables{{"CI", "true"},
                              {"GITHUB_ACTIONS", "true"},
                              {"GITHUB_EVENT_NAME", "pull_request"},
                              {"GITHUB_EVENT_PATH", sandbox.get_path("../event.json")},
                              {"GITHUB_REF", "refs/pull/7/merge"},
                              {"GITHUB_BASE_REF", "main"},
                              {"GITHUB_REPOSITORY", "team/app"},
                              {"GITHUB_SERVER_URL", "https://github.example"},
                              {"GITHUB_RUN_ID", "100"},
                              {"GITHUB_WORKSPACE", sandbox.get_path()},
                              {"GITHUB_TOKEN", test_api_token}};
  for (const auto& [name, value] : variables) sandbox.env[name] = value;
}

inline void set_gitlab_environment(Sandbox& sandbox) {
  sandbox.env.insert({{"CI", "true"},
                      {"GITLAB_CI", "true"},
                      {"CI_PROJECT_DIR", sandbox.get_path()},
                      {"CI_PROJECT_ID", "42"},
                      {"CI_MERGE_REQUEST_PROJECT_ID", "42"},
                      {"CI_MERGE_REQUEST_IID", "7"},
                      {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main"},
                      {"CI_DEFAULT_BRANCH", "main"},
                      {"CI_PIPELINE_ID", "100"},
                      {"CI_JOB_NAME", "perfcheck: [h100]"},
                      {"PERFCHECK_TOKEN", test_api_token}});
}

/// Runs `command` while tests/fakes/ci/api_server.py serves the state in ../server.json.
inline ProcessResult run_with_api_server(const Sandbox& sandbox, Strings command) {
  if (!sandbox.has_file("../server.json")) sandbox.write_file("../server.json", "{}");
  command.insert(command.begin(), {"python3", source_directory + "/tests/fakes/ci/api_server.py",
                                   sandbox.get_path("../server.json")});
  return sandbox.run_program(command);
}

/// Returns the API server's state under `key`: "comments", "log" or "cross_origin_log".
inline json::array read_server_state(const Sandbox& sandbox, std::string_view key) {
  return parse_json(sandbox.read_text("../server.json"), "server.json").at(key).as_array();
}

inline std::string get_single_comment(const Sandbox& sandbox) {
  const json::array comments = read_server_state(sandbox, "comments");
  REQUIRE(comments.size() == 1);
  return std::string(comments.front().at("body").as_string());
}

/// A project whose branch `feature` is 10% slower and has recorded that as its baseline, so that
/// only a check against the target branch fails. `main` has one commit after the merge base.
struct HostedProject : BuiltProject {
  explicit HostedProject(std::string_view extra_settings = {}) : BuiltProject(extra_settings) {
    run_shell("git commit -q --allow-empty -m before && git checkout -qb feature");
    merge_base_id = resolve_revision("HEAD");
    set_gemm_duration(440);
    record_and_commit();
    run_shell(
        "git commit -q --allow-empty -m more && git checkout -q main && "
        "git commit -q --allow-empty -m after");
  }

  /// Moves the repository to ../origin, adds GitHub's test merge commit, and empties the project
  /// directory.
  void move_to_origin() {
    target_tip_id = resolve_revision("main");
    feature_tip_id = resolve_revision("feature");
    run_shell("git checkout -q --detach main && git merge -q --no-ff --no-edit feature");
    test_merge_id = resolve_revision("HEAD");
    run_shell(
        "git clone -q --bare . ../origin && git push -q ../origin HEAD:refs/pull/7/merge && "
        "git -C ../origin config uploadpack.allowFilter true && "
        "git -C ../origin symbolic-ref HEAD refs/heads/main && find . -mindepth 1 -delete");
  }

  /// Fetches `commit` with `fetch_options`, runs `prepare_command`, then checks out `commit` with a
  /// detached HEAD, as CI runners do.
  void fetch_and_check_out(const std::string& commit,
                           const std::string& fetch_options = "--depth=1",
                           const std::string& prepare_command = "true") {
    run_shell(
        fmt::format("git init -q && git remote add origin file://$PWD/../origin && "
                    "git fetch -q --no-tags {} origin {} && {} && git checkout -q --detach {}",
                    fetch_options, commit, prepare_command, commit));
    env["GITHUB_SHA"] = env["CI_COMMIT_SHA"] = commit;
  }

  void disconnect_origin() const { run_shell("mv ../origin ../gone"); }

  std::string merge_base_id;
  std::string target_tip_id;
  std::string feature_tip_id;
  std::string test_merge_id;
};

}  // namespace perfcheck::test
