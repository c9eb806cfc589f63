#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/util/error.hpp"

namespace perfcheck {

/// A buffered, forward-only byte stream. A returned view is valid until the next non-const call.
/// Errors have exit code 2 and name the origin.
class Input {
 public:
  /// Reads into the start of its argument and returns the byte count, which is 0 only at the end of
  /// the stream.
  using ReadFunction = std::function<std::size_t(std::span<char>)>;
  /// Advances by a byte count without reading. Returns false if fewer bytes remain.
  using SeekFunction = std::function<bool(std::uint64_t)>;

  Input(std::string origin, ReadFunction read, SeekFunction seek = {}, std::uint64_t file_size = 0);

  [[nodiscard]] const std::string& get_origin() const { return origin_; }
  /// Returns true if the stream reads a regular file directly, without a pipe or a decoder.
  [[nodiscard]] bool is_plain_file() const { return static_cast<bool>(seek_); }
  /// Returns 0 unless `is_plain_file()`.
  [[nodiscard]] std::uint64_t get_file_size() const { return file_size_; }
  [[nodiscard]] std::uint64_t get_offset() const { return buffer_offset_ + read_index_; }

  /// Returns the buffered bytes without consuming them: at least `min_size`, unless the stream ends
  /// first.
  [[nodiscard]] std::string_view peek_bytes(std::size_t min_size = 1) {
    if (end_index_ - read_index_ < min_size) fill_buffer(min_size);
    return {buffer_.data() + read_index_, end_index_ - read_index_};
  }

  /// Consumes `byte_count` bytes. Returns false if the stream ends first.
  bool skip_bytes(std::uint64_t byte_count) {
    if (byte_count > end_index_ - read_index_) return skip_past_buffer(byte_count);
    read_index_ += byte_count;
    return true;
  }

  /// Consumes `byte_count` bytes, which must be buffered, and adds their lines to the line number.
  void skip_text(std::size_t byte_count);

  /// Consumes the next line and returns it without its LF, CRLF or CR, or `std::nullopt` at the end
  /// of the stream.
  [[nodiscard]] std::optional<std::string_view> read_line();
  [[nodiscard]] std::size_t get_line_number() const { return line_number_; }
  /// Returns true if the last line read reached the end of the stream without a line break.
  [[nodiscard]] bool is_line_unterminated() const { return is_line_unterminated_; }

  /// Returns "origin:line" for the `location` argument of a diagnostic. `source_line` is 1-based
  /// and defaults to the last line read.
  [[nodiscard]] Diagnostic get_line_location(std::optional<std::size_t> source_line = {}) const;
  /// Returns the origin and the current offset for the `location` argument of a diagnostic.
  [[nodiscard]] Diagnostic get_byte_location() const;

 private:
  void fill_buffer(std::size_t min_size);
  bool skip_past_buffer(std::uint64_t byte_count);

  std::string origin_;
  ReadFunction read_;
  SeekFunction seek_;
  std::uint64_t file_size_;
  std::vector<char> buffer_;
  std::size_t read_index_ = 0;
  std::size_t end_index_ = 0;
  std::uint64_t buffer_offset_ = 0;
  std::size_t line_number_ = 0;
  bool is_line_unterminated_ = false;
};

/// Opens `file`, or standard input if `file` is `-`. `origin` names the stream in diagnostics.
[[nodiscard]] Input open_input(const std::filesystem::path& file, std::string origin);

/// Removes the first line and its line break from `text`, and returns the line.
std::string_view take_line(std::string_view& text);

}  // namespace perfcheck
