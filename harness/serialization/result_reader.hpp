#pragma once

#include <string>

#include "harness/model/comparison.hpp"
#include "harness/serialization/json.hpp"

namespace perfcheck {

[[nodiscard]] bool is_result(const json::value& document);

/// Reads the JSON report `document` back into a comparison, with all that any report shows. Throws
/// an input error that names `origin` if `document` is invalid.
[[nodiscard]] Comparison read_comparison(const json::value& document, const std::string& origin);

}  // namespace perfcheck
