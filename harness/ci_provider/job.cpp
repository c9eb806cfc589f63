#include "harness/ci_provider/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "harness/ci_provider/response_fields.hpp"
#include "harness/process/tokens.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {
namespace {

std::string get_first_nonempty(std::string text, std::string fallback) {
  return text.empty() ? std::move(fallback) : std::move(text);
}

/// Returns `text` without `prefix`, or an empty string if `text` does not start with `prefix`.
std::string get_suffix_after(std::string_view prefix, std::string_view text) {
  return std::string(text.starts_with(prefix) ? text.substr(prefix.size()) : "");
}

std::string get_branch_name(const std::string& ref) {
  return get_first_nonempty(get_suffix_after("refs/heads/", ref), ref);
}

/// Merge queue branches are named `gh-readonly-queue/TARGET/pr-NUMBER-PARENT`.
std::optional<CiTarget> find_merge_queue_target(const json::value& event,
                                                const std::string& branch) {
  CiTarget target;
  target.is_merged = true;
  const std::string queue_suffix = get_suffix_after("gh-readonly-queue/", branch);
  if (const auto entry_index = queue_suffix.rfind("/pr-"); entry_index != std::string::npos) {
    target.branch = queue_suffix.substr(0, entry_index);
    target.merge_base = queue_suffix.substr(queue_suffix.rfind('-') + 1);
  }
  target.branch = get_first_nonempty(get_branch_name(get_text_at(event, "/merge_group/base_ref")),
                                     target.branch);
  target.merge_base =
      get_first_nonempty(get_text_at(event, "/merge_group/base_sha"), target.merge_base);
  return target.branch.empty() ? std::nullopt : std::optional(target);
}

void read_github_pull_request(CiJob& job, const json::value& event) {
  const std::string ref = get_environment_variable("GITHUB_REF");
  const std::string pull_ref_suffix = get_suffix_after("refs/pull/", ref);
  const std::string target_branch = get_first_nonempty(
      get_environment_variable("GITHUB_BASE_REF"), get_text_at(event, "/pull_request/base/ref"));
  if (!target_branch.empty()) {
    job.pull_request_number = parse_unsigned_or_zero(
        get_first_nonempty(get_text_at(event, "/pull_request/number"),
                           pull_ref_suffix.substr(0, pull_ref_suffix.find('/'))));
    job.head_commit = get_text_at(event, "/pull_request/head/sha");
    // The event's `base.sha` can be outdated; the merge commit's first parent is authoritative.
    job.target.emplace().branch = target_branch;
    job.target->is_merged = pull_ref_suffix.ends_with("/merge") && job.commit != job.head_commit;
    job.target->is_job_commit =
        get_environment_variable("GITHUB_EVENT_NAME") == "pull_request_target";
  } else if (const auto number =
                 parse_unsigned_or_zero(get_suffix_after("pull-request/", get_branch_name(ref)));
             number > 0) {
    job.pull_request_number = number;
    job.target.emplace().branch = get_first_nonempty(job.default_branch, "main");
    job.target->is_assumed = true;
  } else {
    job.target = find_merge_queue_target(event, get_branch_name(ref));
  }
}

CiJob read_github_job() {
  const std::string file = get_environment_variable("GITHUB_EVENT_PATH");
  // A manually started container can have the variable set but the file unmounted.
  const json::value event =
      parse_json(read_file_if_present(file).value_or(R"({"repository": null})"), file);
  CiJob job;
  job.workspace = get_environment_variable("GITHUB_WORKSPACE");
  job.commit = get_environment_variable("GITHUB_SHA");
  job.default_branch = get_text_at(event, "/repository/default_branch");
  job.api_url = get_environment_variable("GITHUB_API_URL");
  job.project = get_environment_variable("GITHUB_REPOSITORY");
  job.run_id = parse_unsigned_or_zero(get_environment_variable("GITHUB_RUN_ID"));
  read_github_pull_request(job, event);
  if (get_text_at(event, "/workflow_run/event") == "pull_request") {
    job.fork_head.emplace().repository =
        get_text_at(event, "/workflow_run/head_repository/full_name");
    job.fork_head->branch = get_text_at(event, "/workflow_run/head_branch");
    job.head_commit = get_text_at(event, "/workflow_run/head_sha");
    job.run_id = parse_unsigned_or_zero(get_text_at(event, "/workflow_run/id"));
  }
  if (const std::string server = get_environment_variable("GITHUB_SERVER_URL");
      !server.empty() && job.run_id > 0)
    job.run_url = fmt::format("{}/{}/actions/runs/{}", server, job.project, job.run_id);
  return job;
}

CiJob read_gitlab_job() {
  CiJob job;
  job.provider = CiProvider::gitlab;
  job.workspace = get_environment_variable("CI_PROJECT_DIR");
  job.commit = get_environment_variable("CI_COMMIT_SHA");
  job.head_commit = get_environment_variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA");
  job.default_branch = get_environment_variable("CI_DEFAULT_BRANCH");
  job.api_url = get_environment_variable("CI_API_V4_URL");
  const std::string job_project = get_environment_variable("CI_PROJECT_ID");
  job.project =
      get_first_nonempty(get_environment_variable("CI_MERGE_REQUEST_PROJECT_ID"), job_project);
  job.pull_request_number =
      parse_unsigned_or_zero(get_environment_variable("CI_MERGE_REQUEST_IID"));
  job.run_id = parse_unsigned_or_zero(get_environment_variable("CI_PIPELINE_ID"));
  job.run_url = get_environment_variable("CI_JOB_URL");

  const std::string target_branch = get_environment_variable("CI_MERGE_REQUEST_TARGET_BRANCH_NAME");
  if (target_branch.empty()) return job;
  CiTarget& target = job.target.emplace();
  target.branch = target_branch;
  target.merge_base = get_environment_variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA");
  target.is_merged = !target.merge_base.empty();
  if (!target.is_merged)
    target.merge_base = get_environment_variable("CI_MERGE_REQUEST_DIFF_BASE_SHA");
  // The first parent of a merge train commit is the commit of the preceding merge request.
  if (get_environment_variable("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train")
    target.is_merged = true;
  // The fork's branch of the same name is untrusted, because the author can push to it.
  if (!job_project.empty() && job_project != job.project)
    target.remote = get_environment_variable("CI_MERGE_REQUEST_PROJECT_URL") + ".git";
  return job;
}

}  // namespace

std::optional<CiJob> detect_ci_job() {
  if (get_environment_variable("GITHUB_ACTIONS") == "true") return read_github_job();
  if (get_environment_variable("GITLAB_CI") == "true") return read_gitlab_job();
  return std::nullopt;
}

bool is_in_ci() {
  constexpr auto ci_variables =
      std::to_array<const char*>({"CI", "GITHUB_ACTIONS", "GITLAB_CI", "JENKINS_URL", "TF_BUILD"});
  return std::ranges::any_of(ci_variables, [](const char* name) {
    const std::string value = get_environment_variable(name);
    return !value.empty() && value != "false" && value != "0";
  });
}

}  // namespace perfcheck
