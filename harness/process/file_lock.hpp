#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>

#include "harness/util/files.hpp"

namespace perfcheck {

enum class LockMode : std::uint8_t { shared, exclusive };

/// Owns a file descriptor that is open in order to hold a lock on the file.
class FileLock {
 public:
  explicit FileLock(FileDescriptor file = FileDescriptor());
  FileLock(FileLock&&) noexcept = default;
  FileLock& operator=(FileLock&&) noexcept = default;
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  [[nodiscard]] int get() const { return file_.get(); }
  explicit operator bool() const { return static_cast<bool>(file_); }

 private:
  FileDescriptor file_;
};

/// Calls `action` with the descriptors of all `FileLock` objects. Until it returns, other threads
/// block in their construction and destruction.
void access_open_locks(const std::function<void(std::set<int>& descriptors)>& action);

/// Locks `file` until it is closed, calling `on_wait` a few times a second while it waits. Returns
/// false, with `errno` set, if locking fails, or if the lock is held elsewhere and `on_wait` is
/// empty.
[[nodiscard]] bool acquire_lock(const FileLock& file, LockMode mode,
                                const std::function<void()>& on_wait);

/// Opens or creates `file` and locks it as `acquire_lock` does. On a file system without locks, the
/// result is open but holds no lock. The result is empty if `file` cannot be created, or if the
/// lock is held elsewhere and `on_wait` is empty.
[[nodiscard]] FileLock lock_file(const std::filesystem::path& file, LockMode mode,
                                 const std::function<void()>& on_wait);

}  // namespace perfcheck
