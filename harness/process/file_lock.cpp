#include "harness/process/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "harness/process/interrupt.hpp"

namespace perfcheck {

void access_open_locks(const std::function<void(std::set<int>& descriptors)>& action) {
  static std::mutex mutex;
  static std::set<int> descriptors;
  const std::scoped_lock guard(mutex);
  action(descriptors);
}

FileLock::FileLock(FileDescriptor file) : file_(std::move(file)) {
  if (file_)
    access_open_locks([&](std::set<int>& descriptors) { descriptors.insert(file_.get()); });
}

FileLock::~FileLock() {
  if (file_) access_open_locks([&](std::set<int>& descriptors) { descriptors.erase(file_.get()); });
}

bool acquire_lock(const FileLock& file, LockMode mode, const std::function<void()>& on_wait) {
  while (flock(file.get(), (mode == LockMode::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK || !on_wait) return false;
    throw_if_interrupted();
    on_wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return true;
}

FileLock lock_file(const std::filesystem::path& file, LockMode mode,
                   const std::function<void()>& on_wait) {
  FileLock lock{FileDescriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666))};
  if (lock && !acquire_lock(lock, mode, on_wait) && errno == EWOULDBLOCK) return FileLock();
  return lock;
}

}  // namespace perfcheck
