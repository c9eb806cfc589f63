#pragma once

#include <boost/json/value.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace perfcheck {

namespace json = boost::json;

/// Returns the offset in `text` of the first `{` that opens a non-empty object and has no printable
/// ASCII before it on its line, or `npos`.
[[nodiscard]] std::size_t find_object_start(std::string_view text);

/// Parses the object that starts a line of `text`, ignoring what programs print around it. Bare
/// NaN and Infinity are numbers. An error names `origin` and the line.
[[nodiscard]] json::value parse_json(std::string_view text, const std::string& origin);

/// Returns `value` as indented JSON. An array or object that has only scalars takes one line.
[[nodiscard]] std::string to_json(const json::value& value);

/// Appends `value`, a number, string or boolean, to `out` in a syntax valid in JSON and TOML.
void append_scalar(std::string& out, const json::value& value);

}  // namespace perfcheck
