#include "harness/base/ci_target.hpp"

#include "harness/base/same_code.hpp"
#include "harness/ci_provider/comment.hpp"
#include "harness/git/ancestry.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

/// Returns true if `suite` is in the repository of `job`. A job's tests may run perfcheck in
/// temporary directories that are unrelated to its pull request.
bool is_in_job_repository(const CiJob& job, const Suite& suite) {
  return job.workspace.empty() ||
         is_within_directory(suite.root, fs::weakly_canonical(job.workspace)) ||
         has_commit(suite.root, job.commit);
}

/// Returns the target that `--target` names, or else the target of `job`. Returns nothing for a
/// revision that is available without fetching a branch.
std::optional<CiTarget> find_requested_target(const CiJob& job, BaseOptions& options,
                                              const fs::path& repository_root,
                                              ProgressSink& progress) {
  if (!options.target.empty()) {
    constexpr std::string_view remote = "origin/";
    CiTarget requested;
    requested.branch =
        options.target.substr(options.target.starts_with(remote) ? remote.size() : 0);
    if (job.target && job.target->branch == requested.branch) return job.target;
    return has_commit(repository_root, options.target) ||
                   options.upstream->fetch_commit(options.target)
               ? std::nullopt
               : std::optional(requested);
  }
  if (options.ignores_ci_target || !options.baseline_revision.empty()) return std::nullopt;
  std::optional<CiTarget> target = job.target;
  if (!target || !target->is_assumed) return target;
  try {
    ApiClient api(job, progress);
    target->branch = fetch_target_branch(api, job);
  } catch (const Error& error) {
    options.notes.push_back({"base.target_guessed",
                             {{"pull_request", job.pull_request_number},
                              {"branch", target->branch},
                              {"cause", error.get_diagnostic()}}});
  }
  return target;
}

/// Returns the merge base according to the CI provider, or an empty string if HEAD is not the
/// commit of `job`.
std::string get_reported_merge_base(const CiJob& job, const CiTarget& target,
                                    const fs::path& repository_root) {
  if (job.commit.empty()) return target.merge_base;
  if (job.commit != get_head_commit(repository_root)) return {};
  const std::vector<std::string> parents = get_head_parents(repository_root);
  return target.is_merged && parents.size() == 2 ? parents.front() : target.merge_base;
}

void fetch_target(BaseOptions& options, const CiJob& job, const CiTarget& target,
                  const fs::path& repository_root) {
  if (target.is_job_commit && job.commit == get_head_commit(repository_root))
    throw make_measurement_error("base.checkout_is_target", {{"branch", target.branch}});
  Upstream& upstream = *options.upstream;
  options.target = target.branch;
  if (const std::string reported_commit = get_reported_merge_base(job, target, repository_root);
      upstream.fetch_commit(reported_commit))
    options.merge_base_commit = reported_commit;
  // Baselines added to the target after the test merge commit describe code that HEAD lacks.
  if (target.is_merged && !options.merge_base_commit.empty()) {
    options.target_commit = options.merge_base_commit;
    return;
  }
  options.target_commit = upstream.get_tracking_ref(target.branch);
  if (upstream.fetch_branch(target.branch)) return;

  if (!has_commit(repository_root, options.target_commit))
    options.target_commit = options.merge_base_commit;
  if (options.target_commit.empty()) {
    throw make_measurement_error(
        "base.target_unavailable",
        {{"branch", target.branch}, {"command", upstream.format_fetch_command(target.branch)}});
  }
  options.notes.push_back(
      {"base.target_not_updated",
       {{"branch", target.branch},
        {"commit", Revision(repository_root, options.target_commit).get_commit_id()}}});
}

}  // namespace

void complete_options_from_ci(BaseOptions& options, const Suite& suite, ProgressSink& progress) {
  const std::optional<CiJob> job = detect_ci_job();
  if (!job || !is_in_job_repository(*job, suite)) return;
  const std::optional<fs::path> repository_root = find_repository_root(suite.root);
  if (!repository_root) {
    if (!job->target || options.ignores_ci_target) return;
    throw make_measurement_error("base.checkout_without_git", {{"branch", job->target->branch}});
  }

  options.upstream = std::make_shared<Upstream>(*repository_root, "origin", progress);
  options.default_branch = job->default_branch;
  if (!options.revision.empty()) options.upstream->fetch_commit(options.revision);
  if (const std::optional<CiTarget> target =
          find_requested_target(*job, options, *repository_root, progress)) {
    options.upstream = std::make_shared<Upstream>(*repository_root, target->remote, progress);
    fetch_target(options, *job, *target, *repository_root);
  }
}

}  // namespace perfcheck
