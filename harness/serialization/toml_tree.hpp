#pragma once

#include <string>
#include <string_view>

#include "harness/serialization/json.hpp"
#include "harness/util/diagnostic.hpp"

// TOML as a JSON tree, so that one schema serves baselines and results.

namespace perfcheck {

/// Parses `text` as `parse_toml` does, and converts the result to a JSON tree.
[[nodiscard]] json::value parse_toml_tree(std::string_view text, const std::string& origin,
                                          DiagnosticCode conflict_hint);

/// Returns `document` as TOML, in the order of its keys, which must be valid bare keys. Top-level
/// objects become `[tables]` and arrays of objects `[[tables]]`; deeper values are written inline.
[[nodiscard]] std::string to_toml(const json::object& document);

}  // namespace perfcheck
