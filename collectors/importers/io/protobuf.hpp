#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "collectors/importers/io/input.hpp"

// A streaming reader of the protobuf wire format, which skips a field of any size without buffering
// it.

namespace perfcheck::protobuf {

struct Field {
  std::uint64_t number = 0;
  std::uint64_t value = 0;       ///< An integer, the bits of a float, or a length.
  std::uint64_t end_offset = 0;  ///< The input offset after the field's payload.
};

[[noreturn]] inline void throw_truncated(Input& input) {
  input.skip_bytes(input.peek_bytes().size());
  throw make_input_error("import.truncated_ncu_report", {{"location", input.get_byte_location()}});
}

[[noreturn]] inline void throw_corrupt(const Input& input) {
  throw make_input_error("import.corrupt_ncu_report", {{"location", input.get_byte_location()}});
}

/// Reads a little-endian integer of `size` bytes, at most 8.
inline std::uint64_t read_fixed(Input& input, std::size_t size) {
  const std::string_view buffered = input.peek_bytes(size);
  if (buffered.size() < size) throw_truncated(input);
  std::uint64_t value = 0;
  std::memcpy(&value, buffered.data(), size);
  input.skip_bytes(size);
  return value;
}

inline std::uint64_t read_varint(Input& input) {
  constexpr std::size_t max_size = 10;
  const std::string_view buffered = input.peek_bytes(max_size);
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < max_size; ++i) {
    if (i == buffered.size()) throw_truncated(input);
    const auto byte = static_cast<std::uint8_t>(buffered[i]);
    value |= std::uint64_t{byte & 0x7fU} << (7 * i);
    if (byte < 0x80) {
      input.skip_bytes(i + 1);
      return value;
    }
  }
  throw_corrupt(input);
}

inline void skip_to_offset(Input& input, std::uint64_t end_offset) {
  if (end_offset < input.get_offset()) throw_corrupt(input);
  if (!input.skip_bytes(end_offset - input.get_offset())) throw_truncated(input);
}

/// Reads the next field of the message that ends at `end_offset`, and leaves `input` at the field's
/// length-delimited payload, if any.
inline Field read_field(Input& input, std::uint64_t end_offset) {
  const std::uint64_t tag = read_varint(input);
  Field field{.number = tag >> 3U};
  std::uint64_t length = 0;
  switch (tag & 7U) {
    case 0: field.value = read_varint(input); break;
    case 1: field.value = read_fixed(input, 8); break;
    case 2: length = field.value = read_varint(input); break;
    case 5: field.value = read_fixed(input, 4); break;
    default: throw_corrupt(input);
  }
  if (field.number == 0 || input.get_offset() > end_offset ||
      length > end_offset - input.get_offset())
    throw_corrupt(input);
  field.end_offset = input.get_offset() + length;
  return field;
}

/// Calls `visit` for each field before `end_offset`, and skips any payload that `visit` does not
/// consume.
template <typename Visit>
void for_each_field(Input& input, std::uint64_t end_offset, Visit visit) {
  while (input.get_offset() < end_offset) {
    const Field field = read_field(input, end_offset);
    visit(field);
    skip_to_offset(input, field.end_offset);
  }
}

inline std::string read_string(Input& input, const Field& field) {
  constexpr std::uint64_t max_size = 1U << 24U;
  const std::uint64_t size = field.end_offset - input.get_offset();
  if (size > max_size) throw_corrupt(input);
  return std::string(input.peek_bytes(size).substr(0, size));
}

}  // namespace perfcheck::protobuf
