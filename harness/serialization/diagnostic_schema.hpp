#pragma once

#include "harness/serialization/fields.hpp"
#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// Adds the `code` and `arguments` of `diagnostic` to `tree`.
void write_diagnostic(json::object& tree, const Diagnostic& diagnostic);

/// Reads what `write_diagnostic` wrote. An object without `code`, as release 0.1.0 wrote them,
/// gives `common.stored_message`.
[[nodiscard]] Diagnostic read_diagnostic(const Fields& tree);

}  // namespace perfcheck
