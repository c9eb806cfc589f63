#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace perfcheck {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Returns `text.find(substring)`, many times faster on megabytes of `text`.
[[nodiscard]] std::size_t find_substring(std::string_view text, std::string_view substring);

/// Returns `bytes` as valid UTF-8, with U+FFFD for each invalid sequence.
[[nodiscard]] std::string to_utf8(std::string_view bytes);

/// Returns the number of Unicode code points in `text`.
[[nodiscard]] std::size_t count_characters(std::string_view text);

/// Returns `text` shortened to at most `max_length` characters by replacing its middle with "…".
[[nodiscard]] std::string truncate_middle(std::string_view text, std::size_t max_length);

/// Returns a hash of `parts` as 16 hexadecimal digits, stable across machines and releases.
[[nodiscard]] std::string compute_digest(std::span<const std::string> parts);

/// Returns true if `text` equals `pattern` or matches it as a glob with `*`, `?` and `[...]`.
[[nodiscard]] bool matches_glob(const std::string& pattern, const std::string& text);

/// Replaces `directory` with `replacement` wherever a path in `text` starts with all of its
/// components. Does nothing if `directory` is `/`.
[[nodiscard]] std::string replace_directory(std::string text, std::string_view directory,
                                            std::string_view replacement);

/// Returns `argument`, in single quotes if a shell would otherwise interpret any part of it.
[[nodiscard]] std::string quote_for_shell(const std::string& argument);

}  // namespace perfcheck
