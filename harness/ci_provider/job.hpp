#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace perfcheck {

enum class CiProvider : std::uint8_t { github, gitlab };

/// The target branch of a pull request. Commits are full hashes, or empty if unknown.
struct CiTarget {
  std::string branch;
  std::string remote = "origin";  ///< A URL if the job runs in a fork.
  std::string merge_base;         ///< The target commit that the job's commit is based on.
  bool is_merged = false;         ///< The job's commit is a test merge or a merge queue commit.
  /// The provider checks out the target branch, not the pull request.
  bool is_job_commit = false;
  bool is_assumed = false;  ///< The event has no target, so `branch` is the default branch.
};

/// The head of the pull request that a `workflow_run` job reports on. The pull request number is
/// available only from the API.
struct ForkHead {
  std::string repository;  ///< "owner/name".
  std::string branch;
};

/// The CI job that this process runs in. A string is empty if the provider does not supply it.
struct CiJob {
  CiProvider provider = CiProvider::github;
  std::filesystem::path workspace;
  std::string commit;       ///< The commit that the provider checks out.
  std::string head_commit;  ///< The pull request's head; `commit` may be a test merge.
  std::string default_branch;
  std::optional<CiTarget> target;

  std::string api_url;
  std::string project;                    ///< GitHub's "owner/name", or GitLab's project ID.
  std::uint64_t pull_request_number = 0;  ///< The pull request to comment on, or 0.
  std::optional<ForkHead> fork_head;
  std::uint64_t run_id = 0;  ///< Increases with each pipeline.
  std::string run_url;
};

/// Returns `std::nullopt` outside GitHub Actions and GitLab CI. Throws if the event file is
/// unreadable.
[[nodiscard]] std::optional<CiJob> detect_ci_job();

/// Returns true under any CI provider. A CI job is unattended, so nothing may be skipped.
[[nodiscard]] bool is_in_ci();

}  // namespace perfcheck
