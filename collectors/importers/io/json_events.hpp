#pragma once

#include <boost/json/basic_parser_impl.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "collectors/importers/io/input.hpp"

namespace perfcheck {

/// A handler for Boost.JSON's parser that joins partial keys and strings and forwards events to
/// `Reader`.
template <typename Reader>
class JsonEventHandler {
 public:
  using Status = boost::system::error_code;
  using View = boost::json::string_view;

  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = 1U << 24U;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  explicit JsonEventHandler(Reader* reader) : reader_(*reader) {}

  bool on_object_begin(Status& /*status*/) { return reader_.begin_container(false), true; }
  bool on_array_begin(Status& /*status*/) { return reader_.begin_container(true), true; }
  bool on_object_end(std::size_t /*size*/, Status& /*status*/) {
    return reader_.end_container(), true;
  }
  bool on_array_end(std::size_t /*size*/, Status& /*status*/) {
    return reader_.end_container(), true;
  }

  bool on_key_part(View part, std::size_t /*size*/, Status& /*status*/) {
    parts_ += part;
    return true;
  }
  bool on_key(View last_part, std::size_t /*size*/, Status& /*status*/) {
    reader_.handle_key(join_parts(last_part));
    parts_.clear();
    return true;
  }
  bool on_string_part(View part, std::size_t size, Status& /*status*/) {
    if (reader_.is_string_expected() && size < max_key_size) parts_ += part;
    return true;
  }
  bool on_string(View last_part, std::size_t /*size*/, Status& /*status*/) {
    if (reader_.is_string_expected()) reader_.handle_string(join_parts(last_part));
    parts_.clear();
    return true;
  }

  bool on_int64(std::int64_t value, View /*text*/, Status& /*status*/) {
    return reader_.handle_number(static_cast<double>(value)), true;
  }
  bool on_uint64(std::uint64_t value, View /*text*/, Status& /*status*/) {
    return reader_.handle_number(static_cast<double>(value)), true;
  }
  bool on_double(double value, View /*text*/, Status& /*status*/) {
    return reader_.handle_number(value), true;
  }

  static bool on_document_begin(Status& /*status*/) { return true; }
  static bool on_document_end(Status& /*status*/) { return true; }
  static bool on_number_part(View /*text*/, Status& /*status*/) { return true; }
  static bool on_bool(bool /*value*/, Status& /*status*/) { return true; }
  static bool on_null(Status& /*status*/) { return true; }
  static bool on_comment_part(View /*text*/, Status& /*status*/) { return true; }
  static bool on_comment(View /*text*/, Status& /*status*/) { return true; }

 private:
  std::string_view join_parts(std::string_view last_part) {
    return parts_.empty() ? last_part : parts_ += last_part;
  }

  Reader& reader_;
  std::string parts_;
};

/// Parses the JSON document at the start of `input` in constant memory. Calls these methods of
/// `reader`: `begin_container(is_array)`, `end_container()`, `handle_key(name)`,
/// `handle_number(value)` and, if `is_string_expected()`, `handle_string(value)`.
template <typename Reader>
void stream_json(Input& input, Reader& reader) {
  boost::json::parse_options options;
  options.max_depth = 256;
  options.allow_infinity_and_nan = options.allow_trailing_commas = true;
  options.allow_invalid_utf8 = options.allow_invalid_utf16 = true;
  boost::json::basic_parser<JsonEventHandler<Reader>> parser(options, &reader);
  boost::system::error_code error;
  while (!parser.done()) {
    const std::string_view chunk = input.peek_bytes();
    if (chunk.empty())
      throw make_input_error("import.truncated_json", {{"location", input.get_byte_location()}});
    input.skip_bytes(parser.write_some(true, chunk.data(), chunk.size(), error));
    if (error) {
      throw make_input_error("import.invalid_json", {{"location", input.get_byte_location()},
                                                     {"reason", error.message()}});
    }
  }
  // Reading to the end also verifies the checksum of a compressed file.
  for (std::string_view chunk; !(chunk = input.peek_bytes()).empty();
       input.skip_bytes(chunk.size())) {
    const std::size_t token_index = chunk.find_first_not_of(" \t\r\n");
    if (token_index == std::string_view::npos) continue;
    input.skip_bytes(token_index);
    if (chunk[token_index] != '{') return;
    throw make_input_error("import.multiple_json_objects",
                           {{"location", input.get_byte_location()}});
  }
}

}  // namespace perfcheck
