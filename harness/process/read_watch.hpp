#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "harness/util/files.hpp"

namespace perfcheck {

using PathSet = std::set<std::filesystem::path>;

/// Records which files under a directory are read or executed by any process on this machine. It
/// needs no privileges, injects nothing, and also covers statically linked programs.
///
/// It excludes `.git`, `.perfcheck`, the targets of symbolic links, and the subdirectories of a
/// virtual or conda environment.
class ReadWatch {
 public:
  /// `root` and `skipped` must be canonical paths.
  ReadWatch(std::filesystem::path root, PathSet skipped);

  [[nodiscard]] const std::filesystem::path& get_root() const { return root_; }
  /// Returns false if a read of a file under the root may have been missed.
  [[nodiscard]] bool has_full_coverage() const {
    return !has_unwatched_directories_ && !has_environment_ && !has_overflowed_;
  }
  /// Returns true if system limits or the size of the tree left some directories unwatched.
  [[nodiscard]] bool has_unwatched_directories() const { return has_unwatched_directories_; }

  /// Empties the inotify event queue, which has a limited capacity.
  void drain_events();
  /// Returns the files read since the last call, relative to the root. Cached Python bytecode is
  /// reported as its source file.
  PathSet take_read_files();

 private:
  void watch_tree(const std::filesystem::path& start);

  std::filesystem::path root_;
  PathSet skipped_;
  FileDescriptor inotify_;
  std::map<int, std::filesystem::path> directories_;
  PathSet read_files_;
  bool has_unwatched_directories_ = false;
  bool has_environment_ = false;
  bool has_overflowed_ = false;
};

}  // namespace perfcheck
