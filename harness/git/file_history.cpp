#include "harness/git/file_history.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "harness/git/git_program.hpp"
#include "harness/git/libgit.hpp"
#include "harness/util/error.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

struct ParentDiff {
  git_oid commit;
  std::set<std::string> changed_names;  // The directory's entries that differ from the child's.
};

/// The nearest first-parent ancestor at which a directory changed or the history ends.
struct DirectoryChange {
  git_oid commit;
  std::vector<ParentDiff> parents;
};

/// Adds to `names` the entries of `tree` that are absent or different in `other`. Either tree may
/// be null.
void add_changed_names(const git_tree* tree, const git_tree* other, std::set<std::string>& names) {
  for (std::size_t i = 0; tree != nullptr && i < git_tree_entrycount(tree); ++i) {
    const git_tree_entry* entry = git_tree_entry_byindex(tree, i);
    const char* name = git_tree_entry_name(entry);
    const git_tree_entry* other_entry =
        other != nullptr ? git_tree_entry_byname(other, name) : nullptr;
    if (other_entry == nullptr ||
        !git::is_same_id(*git_tree_entry_id(entry), *git_tree_entry_id(other_entry)))
      names.emplace(name);
  }
}

}  // namespace

struct FileHistory::State {
  git::Repository repository;
  fs::path repository_root;
  std::string start;
  std::map<std::pair<std::string, std::string>, DirectoryChange>
      directory_changes;  // Keyed by directory and start commit.

  /// Returns the object id of `path` in `commit`, or the zero id if it is absent. If `path` is a
  /// directory and `tree` is not null, loads it into `tree`.
  git_oid get_entry_id(const git_oid& commit, const std::string& path,
                       git::Tree* tree = nullptr) const {
    git_oid id{};
    const auto try_lookup = [&] {
      git_object_t kind = GIT_OBJECT_INVALID;
      return git::find_entry(repository, commit, path, id, &kind) &&
             (tree == nullptr || kind != GIT_OBJECT_TREE ||
              git_tree_lookup(tree->get_out_pointer(), repository.get(), &id) == 0);
    };
    if (try_lookup() ||
        (fetch_files(repository_root, git_oid_tostr_s(&commit), path) && try_lookup()))
      return id;
    throw make_measurement_error("git.file_history_unreadable",
                                 {{"path", path}, {"reason", git::get_last_error()}});
  }

  [[nodiscard]] std::vector<git_oid> get_fetched_parents(const git_oid& child) const {
    git::Commit commit;
    if (git_commit_lookup(commit.get_out_pointer(), repository.get(), &child) != 0)
      throw git::make_history_read_error();
    std::vector<git_oid> parents(git_commit_parentcount(commit.get()));
    for (unsigned i = 0; i < parents.size(); ++i)
      parents[i] = *git_commit_parent_id(commit.get(), i);
    return parents;
  }

  const DirectoryChange& find_directory_change(const std::string& directory, git_oid commit) {
    std::pair<std::string, std::string> key{directory, git_oid_tostr_s(&commit)};
    if (const auto cached = directory_changes.find(key); cached != directory_changes.end())
      return cached->second;
    git::Tree tree;
    const git_oid content = get_entry_id(commit, directory, &tree);
    std::vector<git_oid> parents = get_fetched_parents(commit);
    while (!parents.empty() && git::is_same_id(get_entry_id(parents.front(), directory), content)) {
      commit = parents.front();
      parents = get_fetched_parents(commit);
    }
    DirectoryChange change{commit};
    for (const git_oid& id : parents) {
      git::Tree parent_tree;
      get_entry_id(id, directory, &parent_tree);
      add_changed_names(tree.get(), parent_tree.get(),
                        change.parents.emplace_back(id).changed_names);
    }
    return directory_changes[std::move(key)] = std::move(change);
  }

  /// Returns true if `file` in the working tree differs from the blob `content`. A file that a
  /// sparse checkout omits counts as unmodified.
  [[nodiscard]] bool is_modified(const fs::path& file, const std::string& path,
                                 const git_oid& content) const {
    if (!start.empty() || !fs::exists(file)) return false;
    git_oid id{};
    // Applying git's filters loads the whole index, so the plain bytes are tried first.
    if (git_odb_hashfile(&id, file.c_str(), GIT_OBJECT_BLOB) == 0 && git::is_same_id(id, content))
      return false;
    return git_repository_hashfile(&id, repository.get(), path.c_str(), GIT_OBJECT_BLOB, nullptr) !=
               0 ||
           !git::is_same_id(id, content);
  }
};

FileHistory::FileHistory(const fs::path& directory, std::string start)
    : state_(std::make_unique<State>()) {
  state_->repository_root = git::open_repository(state_->repository, directory);
  state_->start = std::move(start);
}

FileHistory::~FileHistory() = default;

std::optional<std::string> FileHistory::find_last_change(const fs::path& file) {
  State& state = *state_;
  const fs::path path = git::to_repository_path(state.repository_root, file);
  if (state.start.empty() && git_repository_head_unborn(state.repository.get()) != 0)
    return std::nullopt;
  git_oid commit =
      git::resolve_commit(state.repository, state.start.empty() ? "HEAD" : state.start);
  const git_oid content = state.get_entry_id(commit, path);
  if (git::is_zero_id(content) || state.is_modified(file, path, content)) return std::nullopt;

  const std::string directory = path.has_parent_path() ? path.parent_path() : ".";
  const std::string name = path.filename();
  for (;;) {
    const DirectoryChange& change = state.find_directory_change(directory, commit);
    // The first parent that has the file as it is here, as `git log FILE` follows a merge.
    const auto parent = std::ranges::find_if(
        change.parents, [&](const ParentDiff& diff) { return !diff.changed_names.contains(name); });
    if (parent != change.parents.end()) {
      commit = parent->commit;
    } else if (git::is_shallow_boundary(state.repository, change.commit)) {
      throw make_measurement_error("git.baseline_commit_not_fetched");
    } else {
      return git_oid_tostr_s(&change.commit);
    }
  }
}

}  // namespace perfcheck
