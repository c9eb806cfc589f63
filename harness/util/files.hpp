#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace perfcheck {

/// Owns a file descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// A private directory under the system's temporary directory, removed by the destructor.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Returns the content of `file`, or `std::nullopt` if it does not exist. Any other failure throws.
[[nodiscard]] std::optional<std::string> read_file_if_present(const std::filesystem::path& file);
[[nodiscard]] std::string read_file(const std::filesystem::path& file);

/// Replaces `file` with `content`, creating its parent directories. A crash or a full disk leaves
/// the previous content intact.
void write_file_atomically(const std::filesystem::path& file, std::string_view content);

/// Returns `path` for display: relative if it is under the current directory.
[[nodiscard]] std::string format_path(const std::filesystem::path& path);

/// Returns the root of the git working tree that contains the absolute path `directory`, if any.
[[nodiscard]] std::optional<std::filesystem::path> find_repository_root(
    const std::filesystem::path& directory);

/// Returns `path` relative to the root of its git working tree, or its file name if it is in none.
[[nodiscard]] std::string get_repository_relative_path(const std::filesystem::path& path);

/// Returns the system's message for the current `errno`.
[[nodiscard]] std::string get_errno_message();

}  // namespace perfcheck
