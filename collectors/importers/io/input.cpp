#include "collectors/importers/io/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <utility>

#include "harness/process/interrupt.hpp"
#include "harness/util/files.hpp"

namespace perfcheck {
namespace {

constexpr std::size_t read_chunk_size = 1U << 16U;
constexpr std::size_t max_line_size = 1U << 25U;

}  // namespace

Input::Input(std::string origin, ReadFunction read, SeekFunction seek, std::uint64_t file_size)
    : origin_(std::move(origin)),
      read_(std::move(read)),
      seek_(std::move(seek)),
      file_size_(file_size) {}

void Input::fill_buffer(std::size_t min_size) {
  if (read_index_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + read_index_, end_index_ - read_index_);
    buffer_offset_ += read_index_;
    end_index_ -= std::exchange(read_index_, 0);
  }
  while (end_index_ < min_size && read_) {
    throw_if_interrupted();
    if (buffer_.size() < end_index_ + read_chunk_size) buffer_.resize(end_index_ + read_chunk_size);
    const std::size_t read_size = read_({buffer_.data() + end_index_, read_chunk_size});
    if (read_size == 0) read_ = nullptr;
    end_index_ += read_size;
  }
}

bool Input::skip_past_buffer(std::uint64_t byte_count) {
  while (byte_count > end_index_ - read_index_) {
    byte_count -= end_index_ - read_index_;
    read_index_ = end_index_;
    if (seek_ && read_ && seek_(byte_count)) {
      buffer_offset_ += byte_count;
      return true;
    }
    if (peek_bytes().empty()) return false;
  }
  read_index_ += byte_count;
  return true;
}

void Input::skip_text(std::size_t byte_count) {
  for (std::string_view text = peek_bytes().substr(0, byte_count); !text.empty(); ++line_number_) {
    const char* const last_character = &text.back();
    take_line(text);
    if (text.empty() && *last_character != '\n' && *last_character != '\r') break;
  }
  skip_bytes(byte_count);
}

std::optional<std::string_view> Input::read_line() {
  for (std::size_t min_size = 1; min_size <= max_line_size;) {
    const std::string_view buffered = peek_bytes(min_size);
    if (buffered.empty()) return std::nullopt;
    std::string_view remaining = buffered;
    const std::string_view line_text = take_line(remaining);
    if (!remaining.empty() || buffered.size() < min_size || buffered.back() == '\n') {
      is_line_unterminated_ = line_text.size() == buffered.size();
      ++line_number_;
      skip_bytes(buffered.size() - remaining.size());
      return line_text;
    }
    min_size = 2 * buffered.size();
  }
  ++line_number_;
  throw make_input_error("import.line_too_long", {{"location", get_line_location()}});
}

Diagnostic Input::get_line_location(std::optional<std::size_t> source_line) const {
  return {"import.line_location",
          {{"origin", origin_}, {"line", std::max(source_line.value_or(line_number_), 1UZ)}}};
}

Diagnostic Input::get_byte_location() const {
  return {"import.byte_location", {{"origin", origin_}, {"offset", get_offset()}}};
}

Input open_input(const std::filesystem::path& file, std::string origin) {
  const auto make_read_error = [origin] {
    if (errno == ENOENT) return make_input_error("import.file_not_found", {{"origin", origin}});
    const std::string reason = get_errno_message();
    return make_input_error("import.read_failed", {{"origin", origin}, {"reason", reason}});
  };
  const auto descriptor = std::make_shared<FileDescriptor>(
      open(file == "-" ? "/dev/stdin" : file.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!*descriptor || fstat(descriptor->get(), &status) != 0) throw make_read_error();
  Input::ReadFunction read_bytes = [descriptor, make_read_error](std::span<char> destination) {
    const ssize_t read_size =
        TEMP_FAILURE_RETRY(read(descriptor->get(), destination.data(), destination.size()));
    if (read_size < 0) throw make_read_error();
    return static_cast<std::size_t>(read_size);
  };
  const Input::SeekFunction seek = [descriptor, size = status.st_size](std::uint64_t byte_count) {
    const off_t position = lseek(descriptor->get(), 0, SEEK_CUR);
    return std::cmp_less_equal(byte_count, size - position) &&
           lseek(descriptor->get(), static_cast<off_t>(byte_count), SEEK_CUR) >= 0;
  };
  if (!S_ISREG(status.st_mode) || file == "-") return {std::move(origin), std::move(read_bytes)};
  return {std::move(origin), std::move(read_bytes), seek,
          static_cast<std::uint64_t>(status.st_size)};
}

std::string_view take_line(std::string_view& text) {
  // Searches block by block, so that the search for an absent line break character does not scan
  // all of `text` for each line.
  constexpr std::size_t search_block_size = 512;
  std::size_t size = 0;
  for (bool has_line_break = false; !has_line_break && size < text.size();) {
    const std::string_view block = text.substr(size, search_block_size);
    std::string_view prefix = block.substr(0, block.find('\n'));
    prefix = prefix.substr(0, prefix.find('\r'));
    has_line_break = prefix.size() < block.size();
    size += prefix.size();
  }
  const std::string_view line = text.substr(0, size);
  text.remove_prefix(std::min(text.size(), size + (text.substr(size, 2) == "\r\n" ? 2 : 1)));
  return line;
}

}  // namespace perfcheck
