#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "harness/serialization/json.hpp"

// Accessors for the JSON documents of CI providers, in which any field may be absent or null.

namespace perfcheck {

/// Returns `text` as an unsigned integer, or 0 if it is not one.
[[nodiscard]] inline std::uint64_t parse_unsigned_or_zero(const std::string& text) {
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
  return parsed.ptr == text.data() + text.size() ? number : 0;
}

/// Returns the string or integer at the JSON `pointer` in `document`, or an empty string.
[[nodiscard]] inline std::string get_text_at(const json::value& document,
                                             std::string_view pointer) {
  std::error_code ignored;
  const json::value* found = document.find_pointer(pointer, ignored);
  if (found != nullptr && found->is_int64()) return std::to_string(found->get_int64());
  return found != nullptr && found->is_string() ? std::string(found->get_string()) : "";
}

}  // namespace perfcheck
