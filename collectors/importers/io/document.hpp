#pragma once

#include <string>

#include "collectors/importers/io/input.hpp"
#include "harness/serialization/json.hpp"

namespace perfcheck {

// JSON documents that are parsed in memory, and so are limited to 4 GiB.

/// Returns the rest of `input`, preceded by one empty line per consumed line so that line numbers
/// are preserved.
[[nodiscard]] std::string read_document_text(Input& input);

/// Parses `file`, which may be a pipe and may be compressed.
[[nodiscard]] json::value read_document(const std::string& file);

}  // namespace perfcheck
