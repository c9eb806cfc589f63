#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/commit.hpp"

// Queries of the commit graph. Commits are returned as full ids. `directory` is anywhere in the
// working tree. The functions throw a measurement error if a shallow clone lacks the history that
// determines the result.

namespace perfcheck {

/// Returns the merge base of HEAD and `target`. If `commit` is not empty, it is used as the tip of
/// `target`, which then appears only in diagnostics.
[[nodiscard]] std::string compute_merge_base(const std::filesystem::path& directory,
                                             const std::string& target,
                                             const std::string& commit = {});

/// Returns the name of origin's default branch, or else of `main` or `master`.
[[nodiscard]] std::optional<std::string> find_default_branch(
    const std::filesystem::path& directory);

[[nodiscard]] bool is_shallow_clone(const std::filesystem::path& directory);

/// Returns the parents of HEAD, including those that have not been fetched.
[[nodiscard]] std::vector<std::string> get_head_parents(const std::filesystem::path& directory);

[[nodiscard]] bool is_descendant_of(const std::filesystem::path& directory,
                                    const std::string& commit, const std::string& ancestor);

/// Returns the commits in `first..last`, parents before children, so that `last` is the final
/// element. Throws an input error unless `last` descends from `first`.
[[nodiscard]] std::vector<Commit> list_commits_between(const std::filesystem::path& directory,
                                                       const std::string& first,
                                                       const std::string& last);

}  // namespace perfcheck
