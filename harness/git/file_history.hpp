#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace perfcheck {

/// Finds the commit that last changed a file. Results are cached per directory, so a thousand
/// baselines cost one history walk. Create a new instance after fetching more history.
class FileHistory {
 public:
  /// Searches from the revision `start`, or from HEAD if `start` is empty. `directory` is anywhere
  /// in the working tree.
  FileHistory(const std::filesystem::path& directory, std::string start);
  FileHistory(const FileHistory&) = delete;
  FileHistory& operator=(const FileHistory&) = delete;
  ~FileHistory();

  /// Returns the full id of the last commit that changed `file`. Returns nothing if the start
  /// commit lacks `file`, or if `start` is empty and `file` has uncommitted changes. Throws a
  /// measurement error if a shallow clone lacks that commit.
  [[nodiscard]] std::optional<std::string> find_last_change(const std::filesystem::path& file);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace perfcheck
