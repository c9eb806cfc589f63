#include "harness/git/upstream.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "harness/git/ancestry.hpp"
#include "harness/git/git_program.hpp"
#include "harness/git/revision.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace {

constexpr auto deepen_options =
    std::to_array<const char*>({"--deepen=50", "--deepen=1000", "--unshallow"});

}  // namespace

Upstream::Upstream(std::filesystem::path repository_root, std::string remote,
                   ProgressSink& progress)
    : repository_root_(std::move(repository_root)),
      remote_(std::move(remote)),
      progress_(progress) {}

std::string Upstream::get_tracking_ref(const std::string& branch) const {
  return (remote_ == "origin" ? "refs/remotes/origin/" : "refs/perfcheck/target/") + branch;
}

std::string Upstream::get_refspec(const std::string& branch) const {
  return fmt::format("+refs/heads/{}:{}", branch, get_tracking_ref(branch));
}

std::vector<std::string> Upstream::make_fetch_arguments(
    const std::string& depth_option, const std::vector<std::string>& refspecs) const {
  std::vector<std::string> arguments{"fetch", "--no-tags", "--no-recurse-submodules"};
  if (!depth_option.empty() && is_shallow_clone(repository_root_))
    arguments.push_back(depth_option);
  arguments.insert(arguments.end(), {"--", remote_});
  arguments.append_range(refspecs);
  return arguments;
}

bool Upstream::fetch_branch(const std::string& branch) {
  const auto [entry, is_new] = fetch_results_.try_emplace(branch);
  if (is_new) {
    progress_.report_note({"git.fetching_branch", {{"branch", branch}}});
    // `--depth` would truncate history that has already been fetched for the branch.
    const char* depth_option =
        has_commit(repository_root_, get_tracking_ref(branch)) ? "" : "--depth=1";
    entry->second =
        try_run_git(repository_root_, make_fetch_arguments(depth_option, {get_refspec(branch)}));
  }
  return entry->second;
}

bool Upstream::fetch_commit(const std::string& commit) {
  if (has_commit(repository_root_, commit)) return true;
  if (commit.size() != 40 || commit.find_first_not_of("0123456789abcdef") != std::string::npos)
    return false;
  progress_.report_note({"git.fetching_commit", {{"commit", commit}}});
  return try_run_git(repository_root_, make_fetch_arguments("--depth=1", {commit})) &&
         has_commit(repository_root_, commit);
}

bool Upstream::deepen_history() {
  if (deepen_count_ == deepen_options.size() || !is_shallow_clone(repository_root_)) return false;
  progress_.report_note({"git.fetching_history"});
  const std::string depth_option = deepen_options.at(deepen_count_++);
  std::vector<std::string> refspecs;
  for (const auto& [branch, is_fetched] : fetch_results_) {
    if (is_fetched) refspecs.push_back(get_refspec(branch));
  }
  refspecs.push_back(get_head_commit(repository_root_));
  if (try_run_git(repository_root_, make_fetch_arguments(depth_option, refspecs))) return true;
  // HEAD may be a commit that the CI job created, which the remote lacks. Retry without it.
  deepen_count_ = deepen_options.size();
  refspecs.pop_back();
  return try_run_git(repository_root_, make_fetch_arguments(deepen_options.back(), refspecs));
}

std::string Upstream::format_fetch_command(const std::string& branch) const {
  return fmt::format("git fetch {}{} {}", is_shallow_clone(repository_root_) ? "--unshallow " : "",
                     quote_for_shell(remote_), quote_for_shell(get_refspec(branch)));
}

}  // namespace perfcheck
