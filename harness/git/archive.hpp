#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

namespace perfcheck {

/// An append-only set of files under a git ref that is not a branch. A file's path must determine
/// its content, so any two copies merge by union. No working tree or index is involved.
class Archive {
 public:
  using Files = std::map<std::string, std::string>;

  /// Opens the ref `refs/perfcheck/NAME`. `directory` is anywhere in the working tree.
  Archive(const std::filesystem::path& directory, const std::string& name);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  /// Returns the blob id of each file, keyed by path.
  [[nodiscard]] Files list_blob_ids() const;
  [[nodiscard]] std::string read_blob(const std::string& blob_id) const;

  /// Adds `files`, which maps paths to contents. Other processes may add files concurrently.
  void add_files(const Files& files);

  /// Merges the archive of `remote` into this one. Throws a measurement error on failure.
  void fetch_from_remote(const std::string& remote);
  /// Fetches from `remote` and pushes the union, without force. Retries if another push came first.
  /// Throws a measurement error on failure.
  void push_to_remote(const std::string& remote);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace perfcheck
