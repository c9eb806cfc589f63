#pragma once

#include <catch2/matchers/catch_matchers_predicate.hpp>

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collectors/importers/profile_file.hpp"
#include "harness/util/files.hpp"
#include "tests/support/checks.hpp"

// Builds and imports small files in the formats of other profilers.

namespace perfcheck::test {

inline Profile import_profile(std::string_view content) {
  const TemporaryDirectory directory;
  write_file_atomically(directory.get_path() / "file", content);
  return read_profile(directory.get_path() / "file", "file");
}

inline Run import_run(std::string_view content) { return import_profile(content).runs.at(0); }

inline CaughtError catch_import_error(std::string_view content) {
  return catch_error([&] { import_profile(content); });
}

/// Matches a `CaughtError` whose exit code is `expected`.
inline auto has_exit_code(int expected) {
  return Catch::Matchers::Predicate<CaughtError>(
      [=](const CaughtError& error) { return error.exit_code == expected; },
      "has exit code " + std::to_string(expected));
}

/// Matches the diagnostic `code` at `line` of the imported file.
inline DiagnosticMatcher has_diagnostic_at_line(DiagnosticCode code, int line) {
  const Diagnostic location("import.line_location", {{"origin", "file"}, {"line", line}});
  return has_diagnostic(code, {{"location", location}});
}

/// Matches the diagnostic `code` at byte `offset` of the imported file.
inline DiagnosticMatcher has_diagnostic_at_byte(DiagnosticCode code, std::size_t offset) {
  const Diagnostic location("import.byte_location", {{"origin", "file"}, {"offset", offset}});
  return has_diagnostic(code, {{"location", location}});
}

/// Checks that importing `content` fails with exit code 3 and the diagnostic `code`, whose hint
/// names `option`.
inline void check_no_activity_error(std::string_view content, DiagnosticCode code,
                                    const std::string& option = {}) {
  const CaughtError error = catch_import_error(content);
  CHECK_THAT(error, has_exit_code(3) && has_diagnostic(code, {{"origin", "file"}}));
  CHECK_THAT(format_message(error.diagnostic).hint, has_text(option));
}

inline Item get_item_by_name(const Run& run, std::string_view name) {
  const auto found = std::ranges::find(run.items, name, &Item::name);
  REQUIRE(found != run.items.end());
  return *found;
}

inline std::string encode_utf16(std::string_view ascii) {
  std::string bytes = "\xff\xfe";
  for (const char c : ascii) bytes.append({c, '\0'});
  return bytes;
}

// The Protocol Buffers wire format.
namespace wire {

inline std::string encode_varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

inline std::string encode_integer_field(unsigned field, std::uint64_t value) {
  return encode_varint(field << 3U) + encode_varint(value);
}

inline std::string encode_double_field(unsigned field, double value) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(value);
  return encode_varint((field << 3U) | 1U).append(bytes.data(), bytes.size());
}

inline std::string encode_bytes_field(unsigned field, const std::string& content) {
  return encode_varint((field << 3U) | 2U) + encode_varint(content.size()) + content;
}

inline std::string prepend_size(const std::string& message) {
  const auto size = std::bit_cast<std::array<char, 4>>(static_cast<std::uint32_t>(message.size()));
  return std::string(size.data(), size.size()) + message;
}

}  // namespace wire

/// Encodes one kernel result of an Nsight Compute report. Each of `metrics` is a string table
/// index and a value.
inline std::string encode_ncu_result(const std::string& symbol, std::uint32_t grid_size,
                                     std::uint32_t block_size,
                                     const std::vector<std::pair<unsigned, double>>& metrics,
                                     const std::string& extra_fields = {}) {
  const auto encode_dimensions = [](std::uint32_t x) {
    return wire::encode_integer_field(1, x) + wire::encode_integer_field(2, 1) +
           wire::encode_integer_field(3, 1);
  };
  std::string result = wire::encode_bytes_field(5, symbol) +
                       wire::encode_bytes_field(10, encode_dimensions(grid_size)) +
                       wire::encode_bytes_field(11, encode_dimensions(block_size));
  for (const auto& [name_index, value] : metrics)
    result += wire::encode_bytes_field(
        13, wire::encode_integer_field(1, name_index) +
                wire::encode_bytes_field(2, wire::encode_double_field(3, value)));
  return wire::prepend_size(result + extra_fields);
}

inline std::string encode_ncu_block(const std::vector<std::string>& names,
                                    const std::vector<std::string>& results,
                                    unsigned count_field = 2) {
  std::string string_table;
  for (const std::string& name : names) string_table += wire::encode_bytes_field(1, name);
  std::string payload = wire::prepend_size("a code module");
  for (const std::string& result : results) payload += result;
  return wire::prepend_size(wire::encode_integer_field(1, 1) +
                            wire::encode_integer_field(count_field, results.size()) +
                            wire::encode_bytes_field(4, string_table) +
                            wire::encode_integer_field(5, payload.size())) +
         payload;
}

inline std::string encode_ncu_report(const std::string& blocks) {
  return std::string("NVR\0", 4) + wire::prepend_size(wire::encode_integer_field(1, 7)) + blocks;
}

}  // namespace perfcheck::test
