#pragma once

#include <git2.h>

#include <filesystem>
#include <string>
#include <vector>

#include "harness/util/error.hpp"

// libgit2 helpers for this directory.

namespace perfcheck::git {

/// Owns a libgit2 object.
template <typename Object, void (*Free)(Object*)>
class Handle {
 public:
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { Free(object_); }

  [[nodiscard]] Object* get() const { return object_; }
  /// Frees the current object, and returns the output parameter for a call that creates one.
  [[nodiscard]] Object** get_out_pointer() {
    Free(object_);
    object_ = nullptr;
    return &object_;
  }

 private:
  Object* object_ = nullptr;
};

using Repository = Handle<git_repository, git_repository_free>;
using Object = Handle<git_object, git_object_free>;
using Commit = Handle<git_commit, git_commit_free>;
using Tree = Handle<git_tree, git_tree_free>;

[[nodiscard]] inline bool is_same_id(const git_oid& a, const git_oid& b) {
  return git_oid_equal(&a, &b) != 0;
}

[[nodiscard]] inline bool is_zero_id(const git_oid& id) { return git_oid_is_zero(&id) != 0; }

/// Returns the .git directory that all worktrees of `repository` share.
[[nodiscard]] inline std::filesystem::path get_common_directory(const Repository& repository) {
  return git_repository_commondir(repository.get());
}

/// Opens the repository that contains `directory`, and returns libgit2's error code.
int try_open_repository(Repository& repository, const std::filesystem::path& directory);
/// Like `try_open_repository`, but throws an input error. Returns the root of the working tree.
std::filesystem::path open_repository(Repository& repository,
                                      const std::filesystem::path& directory);

/// Resolves `name` as `git rev-parse` does. Throws an input error if it is not a commit.
[[nodiscard]] git_oid resolve_commit(const Repository& repository, const std::string& name);

/// Returns `file` relative to `repository_root`. Throws an input error if it is outside.
[[nodiscard]] std::string to_repository_path(const std::filesystem::path& repository_root,
                                             const std::filesystem::path& file);

/// Sets `id` and `*kind` to those of `path` in `commit`; `id` is zero if `path` is absent. Returns
/// false if a partial clone lacks the objects needed for the lookup.
[[nodiscard]] bool find_entry(const Repository& repository, const git_oid& commit,
                              const std::string& path, git_oid& id, git_object_t* kind = nullptr);

/// Returns the error for a commit that libgit2 has just failed to read.
[[nodiscard]] Error make_history_read_error();

/// Returns the parents in the raw header of `commit`, because libgit2 omits those that a shallow
/// clone lacks.
[[nodiscard]] std::vector<std::string> read_parent_ids(const Repository& repository,
                                                       const git_oid& commit);

/// Returns true if the parents of `commit` were not fetched, so that it appears to add every file.
[[nodiscard]] bool is_shallow_boundary(const Repository& repository, const git_oid& commit);

[[nodiscard]] inline std::string get_last_error() { return git_error_last()->message; }

}  // namespace perfcheck::git
