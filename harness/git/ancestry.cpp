#include "harness/git/ancestry.hpp"

#include "harness/git/libgit.hpp"
#include "harness/util/error.hpp"
#include "harness/util/text.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

/// Returns true if the history beyond the shallow boundary could contain a more recent common
/// ancestor of `head` and `tip` than `common`.
bool may_have_newer_merge_base(const git::Repository& repository, const git_oid& head,
                               const git_oid& tip, const git_oid& common) {
  if (git_repository_is_shallow(repository.get()) != 1 || git_oid_equal(&common, &tip) != 0 ||
      git_oid_equal(&common, &head) != 0) {
    return false;
  }
  git::Handle<git_revwalk, git_revwalk_free> walk;
  if (git_revwalk_new(walk.get_out_pointer(), repository.get()) != 0 ||
      git_revwalk_push(walk.get(), &head) != 0 || git_revwalk_push(walk.get(), &tip) != 0 ||
      git_revwalk_hide(walk.get(), &common) != 0) {
    return true;
  }
  git_oid commit{};
  int code = 0;
  while ((code = git_revwalk_next(&commit, walk.get())) == 0) {
    if (git::is_shallow_boundary(repository, commit)) return true;
  }
  return code != GIT_ITEROVER;
}

}  // namespace

std::string compute_merge_base(const fs::path& directory, const std::string& target,
                               const std::string& commit) {
  git::Repository repository;
  git::open_repository(repository, directory);
  const git_oid head = git::resolve_commit(repository, "HEAD");
  const git_oid tip = git::resolve_commit(repository, commit.empty() ? target : commit);
  git_oid found{};
  const bool is_found = git_merge_base(&found, repository.get(), &head, &tip) == 0;
  if (is_found && !may_have_newer_merge_base(repository, head, tip, found))
    return git_oid_tostr_s(&found);
  if (git_repository_is_shallow(repository.get()) == 1)
    throw make_measurement_error("git.merge_base_not_fetched", {{"target", target}});
  throw make_measurement_error("git.no_common_ancestor", {{"target", target}});
}

std::optional<std::string> find_default_branch(const fs::path& directory) {
  git::Repository repository;
  git::open_repository(repository, directory);
  for (const char* name : {"origin/HEAD", "origin/main", "origin/master", "main", "master"}) {
    git::Object found;
    if (git_revparse_single(found.get_out_pointer(), repository.get(), name) == 0) return name;
  }
  return std::nullopt;
}

bool is_shallow_clone(const fs::path& directory) {
  git::Repository repository;
  git::open_repository(repository, directory);
  return git_repository_is_shallow(repository.get()) == 1;
}

std::vector<std::string> get_head_parents(const fs::path& directory) {
  git::Repository repository;
  git::open_repository(repository, directory);
  return git::read_parent_ids(repository, git::resolve_commit(repository, "HEAD"));
}

bool is_descendant_of(const fs::path& directory, const std::string& commit,
                      const std::string& ancestor) {
  git::Repository repository;
  git::open_repository(repository, directory);
  const git_oid descendant_id = git::resolve_commit(repository, commit);
  const git_oid ancestor_id = git::resolve_commit(repository, ancestor);
  return git_graph_descendant_of(repository.get(), &descendant_id, &ancestor_id) == 1;
}

std::vector<Commit> list_commits_between(const fs::path& directory, const std::string& first,
                                         const std::string& last) {
  if (!is_descendant_of(directory, last, first)) {
    throw make_input_error(
        "git.not_an_ancestor",
        {{"first", first}, {"last", last}, {"is_shallow", is_shallow_clone(directory)}});
  }
  git::Repository repository;
  git::open_repository(repository, directory);
  const git_oid first_id = git::resolve_commit(repository, first);
  git_oid id = git::resolve_commit(repository, last);
  git::Handle<git_revwalk, git_revwalk_free> walk;
  const bool is_ready =
      git_revwalk_new(walk.get_out_pointer(), repository.get()) == 0 &&
      git_revwalk_sorting(walk.get(), GIT_SORT_TOPOLOGICAL | GIT_SORT_REVERSE) == 0 &&
      git_revwalk_push(walk.get(), &id) == 0 && git_revwalk_hide(walk.get(), &first_id) == 0;
  std::vector<Commit> commits;
  git::Commit found;
  int code = -1;
  while (is_ready && (code = git_revwalk_next(&id, walk.get())) == 0 &&
         git_commit_lookup(found.get_out_pointer(), repository.get(), &id) == 0) {
    if (git::is_shallow_boundary(repository, id))
      throw make_measurement_error("git.range_not_fetched");
    const char* subject = git_commit_summary(found.get());
    commits.emplace_back(git_oid_tostr_s(&id), to_utf8(subject != nullptr ? subject : ""));
    commits.back().parents = git::read_parent_ids(repository, id);
  }
  if (code != GIT_ITEROVER) throw git::make_history_read_error();
  return commits;
}

}  // namespace perfcheck
