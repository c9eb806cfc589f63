#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace perfcheck {

/// The files of one commit, read from git's objects. The working tree is not touched.
class Revision {
 public:
  /// Resolves `name` as `git rev-parse` does. `directory` is anywhere in the working tree. If
  /// `commit` is not empty, it is read instead, and `name` appears only in diagnostics.
  Revision(const std::filesystem::path& directory, std::string name,
           const std::string& commit = {});
  Revision(const Revision&) = delete;
  Revision& operator=(const Revision&) = delete;
  ~Revision();

  /// Returns the full commit id.
  [[nodiscard]] std::string get_commit_id() const;

  /// Returns the content of `file`, or nothing if the commit has no such file. In a partial clone,
  /// fetches missing objects, and throws a measurement error if that fails.
  [[nodiscard]] std::optional<std::string> read_file(const std::filesystem::path& file) const;

  /// Returns the names of the entries in `directory`; none if the commit has no such directory.
  [[nodiscard]] std::vector<std::string> list_directory(
      const std::filesystem::path& directory) const;

  /// Returns the working tree path `file` in the form "main:baselines/a.toml".
  [[nodiscard]] std::string format_location(const std::filesystem::path& file) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Returns the id of HEAD, or an empty string outside a repository and before the first commit.
[[nodiscard]] std::string get_head_commit(const std::filesystem::path& directory);

/// Returns true if `name` resolves to a commit in the local repository.
[[nodiscard]] bool has_commit(const std::filesystem::path& directory, const std::string& name);

}  // namespace perfcheck
