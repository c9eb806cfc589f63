#pragma once

#include <map>
#include <string>
#include <string_view>

namespace perfcheck {

/// Replaces each `{name}` in `text` with `values[name]`. Other braces are kept, because commands
/// contain awk, Python and JSON; so is `${name}`, which is shell syntax. Substituted values are not
/// expanded again.
[[nodiscard]] std::string expand_placeholders(std::string_view text,
                                              const std::map<std::string, std::string>& values);

/// Returns true if `text` has a placeholder `name` that `expand_placeholders` would replace.
[[nodiscard]] bool contains_placeholder(std::string_view text, const std::string& name);

}  // namespace perfcheck
