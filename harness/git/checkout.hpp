#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace perfcheck {

/// Fetches `commit` from `url` into the repository at `directory`.
using CommitFetcher = std::function<void(const std::filesystem::path& directory,
                                         const std::string& url, const std::string& commit)>;

/// Checks out `commit` of the repository at `repository_root` into the empty directory
/// `destination`, with the submodules that are initialized and the LFS objects that are fetched
/// there. The result is a separate repository that reads the objects through alternates, so a
/// build's `git describe` works and its git commands cannot modify the user's working tree, index
/// or branches. `fetch` is called for each submodule commit that is not available locally. Throws a
/// measurement error on failure.
void check_out_commit(const std::filesystem::path& repository_root, const std::string& commit,
                      const std::filesystem::path& destination, const CommitFetcher& fetch);

/// Creates the symbolic link `link` to `source`. An existing `link` is kept; if both are
/// directories, the entries that `link` lacks are linked recursively.
void link_shared_path(const std::filesystem::path& source, const std::filesystem::path& link);

}  // namespace perfcheck
