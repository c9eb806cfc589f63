#pragma once

#include "harness/model/comparison.hpp"
#include "harness/rules/rules.hpp"

namespace perfcheck {

/// Adds the likely causes of each regression to `comparison`. If `comparison` has no conclusion (a
/// profile), adds answers and optimization advice for its items instead. Changes no verdict.
void add_explanations(Comparison& comparison, const rules::RuleSet& rule_set);

}  // namespace perfcheck
