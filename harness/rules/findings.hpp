#pragma once

#include <vector>

#include "harness/model/short_names.hpp"
#include "harness/rules/rules.hpp"

namespace perfcheck::rules {

/// An item and the variable values that rules evaluate for it.
struct Evidence {
  const ItemComparison* entry = nullptr;
  ComparedValues values;
};

/// A rule that matched an item.
struct Finding {
  const Rule* rule = nullptr;
  const RuleCase* matched_case = nullptr;
  const Evidence* evidence = nullptr;
  double score = 0;
};

/// Returns, for each rule in `rule_set`, the highest-scoring of its `cases` that matches
/// `evidence`. A change case is skipped if it also matches with the base values on both sides.
[[nodiscard]] std::vector<Finding> evaluate_rules(const RuleSet& rule_set,
                                                  std::vector<RuleCase> Rule::* cases,
                                                  const Evidence& evidence);

/// Returns true if both findings are for the same item and the rule of `cause` lists the rule of
/// `symptom` in `explains`.
[[nodiscard]] bool is_cause_of(const Finding& cause, const Finding& symptom);

/// Returns up to `max_count` of `findings`, one per rule, by descending score but with each cause
/// before its symptoms.
[[nodiscard]] std::vector<Finding> rank_findings(std::vector<Finding> findings,
                                                 std::size_t max_count);

/// Returns `message_template` with its placeholders replaced by the values in `evidence`.
[[nodiscard]] std::string render_template(const MessageTemplate& message_template,
                                          const Evidence& evidence, const ShortNames& names);

}  // namespace perfcheck::rules
