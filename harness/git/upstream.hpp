#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/util/progress_sink.hpp"

namespace perfcheck {

/// The remote from which a CI checkout fetches missing commits. A full clone is never made shallow,
/// and no local branch is moved.
class Upstream {
 public:
  /// `remote` is a name or a URL. `progress` receives a note for each fetch.
  Upstream(std::filesystem::path repository_root, std::string remote, ProgressSink& progress);

  /// Returns the ref into which `fetch_branch` fetches `branch`.
  [[nodiscard]] std::string get_tracking_ref(const std::string& branch) const;

  /// Fetches `branch` on the first call for it, and returns whether that fetch succeeded.
  bool fetch_branch(const std::string& branch);
  /// Fetches `commit` unless it is present. Returns true if it is present afterwards.
  bool fetch_commit(const std::string& commit);
  /// Fetches more history of HEAD and of the fetched branches. Returns false if there is no more.
  bool deepen_history();

  /// Returns the shell command with which a user can fetch `branch`.
  [[nodiscard]] std::string format_fetch_command(const std::string& branch) const;

 private:
  [[nodiscard]] std::string get_refspec(const std::string& branch) const;
  [[nodiscard]] std::vector<std::string> make_fetch_arguments(
      const std::string& depth_option, const std::vector<std::string>& refspecs) const;

  std::filesystem::path repository_root_;
  std::string remote_;
  ProgressSink& progress_;
  std::map<std::string, bool> fetch_results_;  // Whether each branch's fetch succeeded.
  std::size_t deepen_count_ = 0;
};

}  // namespace perfcheck
