#pragma once

#include <span>
#include <string>

#include "harness/rules/rules.hpp"

namespace perfcheck {

struct RuleFile {
  std::string origin;
  std::string text;
  bool is_suite = false;  ///< The file is a suite, so its other top-level keys are not validated.
};

/// Returns the built-in rules after each of `files`, in order, has added, overridden or disabled
/// rules. Throws an input error with the file and line if a file is invalid.
[[nodiscard]] rules::RuleSet load_rules(std::span<const RuleFile> files);

}  // namespace perfcheck
