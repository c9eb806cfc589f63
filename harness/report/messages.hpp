#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "harness/util/diagnostic.hpp"

// The wording of diagnostics. docs/architecture.md describes the templates in messages/.

namespace perfcheck {

/// Stands for each argument that a diagnostic lacks, when `MissingArguments::marked` is given.
inline constexpr char missing_argument_marker = '\x01';

enum class MissingArguments : std::uint8_t { empty, marked };

/// Words `diagnostic` with the template of its code. An unknown code is returned as the text.
[[nodiscard]] Message format_message(const Diagnostic& diagnostic,
                                     MissingArguments missing = MissingArguments::empty);

/// Returns only the text of `format_message`.
[[nodiscard]] std::string format_text(const Diagnostic& diagnostic);

/// Returns "12.3%" for a `fraction` of 0.1234.
[[nodiscard]] std::string format_percent(double fraction);

/// Returns "1 run" or "2 runs".
[[nodiscard]] std::string format_count(std::size_t count, std::string_view noun,
                                       std::string_view plural_suffix = "s");

}  // namespace perfcheck
