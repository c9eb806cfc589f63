#pragma once

#include <filesystem>
#include <string>

#include "harness/process/file_lock.hpp"
#include "harness/sweep/inputs.hpp"
#include "harness/sweep/task.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {

/// The directory under `.perfcheck/sweep` that holds a sweep's results until all are present.
class Attempt {
 public:
  /// `sweep_key` distinguishes this sweep from others in the same tree. An unfinished attempt is
  /// resumed unless it is over 20 hours old, had other `inputs`, or `is_fresh` is set. Throws if
  /// another process is running the same sweep.
  Attempt(const std::filesystem::path& suite_root, const std::string& sweep_key,
          const InputDigests& inputs, bool is_fresh, ProgressSink& progress);

  /// Its name is unique, so a job that outlives one attempt cannot write into the next.
  [[nodiscard]] const std::filesystem::path& get_directory() const { return directory_; }

  /// Deletes the attempt, so that the next sweep does not resume it.
  void close() const;

 private:
  std::filesystem::path record_file_;
  std::filesystem::path directory_;
  FileLock lock_;
};

}  // namespace perfcheck
