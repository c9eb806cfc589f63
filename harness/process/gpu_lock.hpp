#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/process/file_lock.hpp"

namespace perfcheck {

/// Excludes every other perfcheck process on this machine from a set of GPUs until destroyed. The
/// locks are files in PERFCHECK_LOCK_DIR or /tmp, which the system unlocks however the process
/// ends.
class GpuLock {
 public:
  /// Blocks until all of `device_uuids` are locked, calling `on_wait` a few times a second.
  GpuLock(std::vector<std::string> device_uuids, const std::function<void()>& on_wait);

 private:
  std::vector<FileLock> locks_;
};

}  // namespace perfcheck
