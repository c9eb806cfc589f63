#include "harness/util/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "harness/util/error.hpp"

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

/// Creates the file `name` with `content` and syncs it. Returns false, with `errno` set, on
/// failure.
bool write_new_file(const std::string& name, std::string_view content) {
  const FileDescriptor file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) return false;
  while (!content.empty()) {
    const ssize_t written_size =
        TEMP_FAILURE_RETRY(write(file.get(), content.data(), content.size()));
    if (written_size < 0) return false;
    content.remove_prefix(static_cast<std::size_t>(written_size));
  }
  return fsync(file.get()) == 0;
}

Error make_read_error(const fs::path& file) {
  const std::string reason = get_errno_message();
  return make_input_error("file.unreadable", {{"file", format_path(file)}, {"reason", reason}});
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

TemporaryDirectory::TemporaryDirectory() {
  std::error_code error;
  std::string name = fs::absolute(fs::temp_directory_path(error) / "perfcheck-XXXXXX");
  if (error || mkdtemp(name.data()) == nullptr) {
    throw make_measurement_error("file.temporary_directory_failed",
                                 {{"reason", error ? error.message() : get_errno_message()}});
  }
  path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::optional<std::string> read_file_if_present(const fs::path& file) {
  const FileDescriptor source(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!source && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!source || fstat(source.get(), &status) != 0) throw make_read_error(file);

  const auto check_size = [&](std::size_t size) {
    constexpr std::size_t max_size = std::size_t{1} << 32U;
    if (size > max_size) throw make_input_error("file.too_large", {{"file", format_path(file)}});
    return size;
  };
  // Pipes and files under /proc report no size.
  std::string content(check_size(static_cast<std::size_t>(status.st_size) + 4096), '\0');
  for (std::size_t size = 0;;) {
    const ssize_t read_size =
        TEMP_FAILURE_RETRY(read(source.get(), &content[size], content.size() - size));
    if (read_size < 0) throw make_read_error(file);
    if (read_size == 0) {
      content.resize(size);
      return content;
    }
    size += static_cast<std::size_t>(read_size);
    if (size == content.size()) content.resize(check_size(2 * size));
  }
}

std::string read_file(const fs::path& file) {
  if (auto content = read_file_if_present(file)) return *std::move(content);
  throw make_input_error("file.not_found", {{"file", format_path(file)}});
}

// If the process is killed, the temporary file remains, often among tracked files. It is named
// `.git`, in its own directory, because git ignores that name and a directory that contains nothing
// else. An unnamed file would need O_TMPFILE, which NFS lacks.
void write_file_atomically(const fs::path& file, std::string_view content) {
  const auto make_write_error = [&](const std::string& reason) {
    return make_input_error("file.unwritable", {{"file", format_path(file)}, {"reason", reason}});
  };
  const fs::path directory = fs::absolute(file).parent_path();
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) throw make_write_error(error.message());
  std::string temporary_directory = directory / ".perfcheck-XXXXXX";
  if (mkdtemp(temporary_directory.data()) == nullptr) throw make_write_error(get_errno_message());

  const std::string temporary_file = temporary_directory + "/.git";
  const bool is_replaced =
      write_new_file(temporary_file, content) && rename(temporary_file.c_str(), file.c_str()) == 0;
  const std::string reason = get_errno_message();
  fs::remove_all(temporary_directory, error);
  if (!is_replaced) throw make_write_error(reason);
}

std::string format_path(const fs::path& path) {
  const fs::path relative = path.lexically_relative(fs::current_path());
  return relative.empty() || *relative.begin() == ".." ? path : relative;
}

std::optional<fs::path> find_repository_root(const fs::path& directory) {
  std::error_code ignored;
  for (fs::path ancestor = directory;; ancestor = ancestor.parent_path()) {
    if (fs::exists(ancestor / ".git", ignored)) return ancestor;
    if (!ancestor.has_relative_path()) return std::nullopt;
  }
}

std::string get_repository_relative_path(const fs::path& path) {
  const fs::path absolute_path = fs::absolute(path).lexically_normal();
  return absolute_path.lexically_relative(
      find_repository_root(absolute_path.parent_path()).value_or(absolute_path.parent_path()));
}

std::string get_errno_message() { return std::generic_category().message(errno); }

}  // namespace perfcheck
