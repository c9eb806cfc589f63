#include "harness/process/read_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <utility>

namespace perfcheck {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_watched_directories = 50'000;
constexpr std::size_t max_directory_entries = 5000;  // A larger directory is assumed to hold data.

fs::path get_source_path(const fs::path& directory, const std::string& name) {
  if (directory.filename() != "__pycache__") return directory / name;
  return directory.parent_path() / (name.substr(0, name.find('.')) + ".py");
}

}  // namespace

ReadWatch::ReadWatch(fs::path root, PathSet skipped)
    : root_(std::move(root)),
      skipped_(std::move(skipped)),
      inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      has_unwatched_directories_(!inotify_) {
  watch_tree(root_);
  take_read_files();
}

// Breadth first, so that the limit excludes only the deepest directories, typically of a data set.
void ReadWatch::watch_tree(const fs::path& start) {
  std::error_code error;
  for (std::deque<fs::path> pending{start}; !pending.empty() && !has_unwatched_directories_;
       pending.pop_front()) {
    const fs::path& directory = pending.front();
    if (directory.filename() == ".git" || directory.filename() == ".perfcheck" ||
        skipped_.contains(directory))
      continue;
    const int watch_descriptor =
        inotify_add_watch(inotify_.get(), directory.c_str(), IN_CLOSE_NOWRITE | IN_CREATE);
    has_unwatched_directories_ =
        (watch_descriptor < 0 && errno == ENOSPC) || directories_.size() == max_watched_directories;
    if (watch_descriptor < 0) continue;
    directories_[watch_descriptor] = directory;
    if (fs::exists(directory / "pyvenv.cfg", error) ||
        fs::exists(directory / "conda-meta", error)) {
      has_environment_ = true;
      continue;
    }
    std::size_t entry_count = 0;
    for (fs::directory_iterator entry(directory, error), end;
         entry != end && ++entry_count <= max_directory_entries; entry.increment(error)) {
      if (!entry->is_symlink(error) && entry->is_directory(error)) pending.push_back(entry->path());
    }
    if (directories_.size() % 1000 == 0)
      drain_events();  // Listing a directory queues a read event.
  }
}

void ReadWatch::drain_events() {
  std::array<char, 65536> buffer;
  for (ssize_t size = 0; (size = read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    inotify_event event{};
    for (const char* cursor = buffer.data(); cursor < buffer.data() + size;
         cursor += sizeof event + event.len) {
      std::memcpy(&event, cursor, sizeof event);
      has_overflowed_ = has_overflowed_ || (event.mask & IN_Q_OVERFLOW) != 0;
      const auto directory = directories_.find(event.wd);
      if (event.len == 0 || directory == directories_.end()) continue;
      const std::string name = cursor + sizeof event;
      if (event.mask == (IN_CREATE | IN_ISDIR)) watch_tree(directory->second / name);
      if (event.mask == IN_CLOSE_NOWRITE)
        read_files_.insert(get_source_path(directory->second, name));
    }
  }
}

PathSet ReadWatch::take_read_files() {
  drain_events();
  PathSet relative;
  for (const fs::path& file : std::exchange(read_files_, {}))
    relative.insert(file.lexically_relative(root_));
  return relative;
}

}  // namespace perfcheck
