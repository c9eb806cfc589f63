#include "harness/process/gpu_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "harness/util/environment.hpp"
#include "harness/util/error.hpp"

namespace perfcheck {
namespace {

Error make_lock_error(const std::string& file) {
  return make_measurement_error("process.lock_failed",
                                {{"file", file}, {"reason", get_errno_message()}});
}

FileLock open_lock_file(const std::string& file) {
  constexpr int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  // Linux refuses O_CREAT on another user's file in /tmp, so creating is a separate attempt.
  FileDescriptor lock(open(file.c_str(), flags | O_CREAT | O_EXCL, 0444));
  if (lock) {
    fchmod(lock.get(), 0444);  // Other users must be able to open it regardless of the umask.
  } else if (errno == EEXIST) {
    lock = FileDescriptor(open(file.c_str(), flags));
  }
  if (!lock) throw make_lock_error(file);
  return FileLock(std::move(lock));
}

void acquire_exclusive_lock(const FileLock& lock, const std::string& file,
                            const std::function<void()>& on_wait) {
  if (!acquire_lock(lock, LockMode::exclusive, on_wait)) throw make_lock_error(file);
}

}  // namespace

GpuLock::GpuLock(std::vector<std::string> device_uuids, const std::function<void()>& on_wait) {
  const std::string configured_directory = get_environment_variable("PERFCHECK_LOCK_DIR");
  const std::string directory = configured_directory.empty() ? "/tmp" : configured_directory;
  std::ranges::sort(device_uuids);  // A global lock order prevents deadlock.
  for (const std::string& uuid : device_uuids) {
    // A waiter holds the queue lock, so the current holder cannot immediately reacquire the GPU.
    const std::string queue_file = fmt::format("{}/perfcheck-{}.queue", directory, uuid);
    const std::string device_file = fmt::format("{}/perfcheck-{}.lock", directory, uuid);
    const FileLock queue_lock = open_lock_file(queue_file);
    acquire_exclusive_lock(queue_lock, queue_file, on_wait);
    acquire_exclusive_lock(locks_.emplace_back(open_lock_file(device_file)), device_file, on_wait);
  }
}

}  // namespace perfcheck
