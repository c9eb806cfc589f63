#pragma once

#include <string>
#include <utility>
#include <vector>

#include "harness/config/rule_files.hpp"
#include "harness/judge/judge.hpp"
#include "harness/rules/explain.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/runs.hpp"

namespace perfcheck::test {

using Names = std::vector<std::string>;
using MetricValues = std::vector<std::pair<Metric, double>>;

/// Returns a kernel that has `metrics`. The default `block_count` fills any GPU.
inline Item make_kernel_with_metrics(const MetricValues& metrics, double mean_ns = 1e5,
                                     std::uint32_t block_count = 8192,
                                     std::uint32_t block_size = 256,
                                     std::string name = "k(float *)") {
  Item item = make_kernel(std::move(name), mean_ns);
  item.shape = Shape{{block_count, 1, 1}, {block_size, 1, 1}};
  for (const auto& [metric, value] : metrics) item.metrics.set(metric, value);
  return item;
}

/// Returns `items` followed by their total GPU time and a span that is `idle_ns` longer.
inline std::vector<Item> append_total_items(std::vector<Item> items, double idle_ns = 0) {
  double gpu_time_ns = 0;
  for (const Item& item : items) gpu_time_ns += item.total_ns;
  items.push_back(make_timed_item(ItemKind::total, std::string(gpu_time_name), gpu_time_ns));
  items.push_back(make_timed_item(ItemKind::total, std::string(span_name), gpu_time_ns + idle_ns));
  return items;
}

inline rules::RuleSet load_team_rules(const std::string& rules_toml) {
  return load_rules(std::array{RuleFile{"team.toml", rules_toml}});
}

inline Comparison make_explained_comparison(Trial trial, const std::string& rules_toml = {}) {
  Comparison comparison = compare_trials({std::move(trial)}, {});
  add_explanations(comparison, load_team_rules(rules_toml));
  return comparison;
}

inline Comparison make_explained_profile(const std::vector<Item>& items, double idle_ns = 0,
                                         const std::string& rules_toml = {}) {
  Comparison profile = make_profile(
      {.state = {.candidate = make_test_recording(append_total_items(items, idle_ns), 1)}});
  add_explanations(profile, load_team_rules(rules_toml));
  return profile;
}

inline Explanation get_item_explanation(const Comparison& comparison,
                                        std::string_view name = "k(float *)") {
  const std::vector<ItemComparison>& items = comparison.workloads.at(0).items;
  const auto found =
      std::ranges::find_if(items, [&](const auto& entry) { return entry.get_item().name == name; });
  REQUIRE(found != items.end());
  return found->explanation;
}

inline Names get_matched_rule_names(const Explanation& explanation) {
  Names names;
  for (const Advice& advice : explanation.advice) names.push_back(advice.rule);
  return names;
}

/// Explains a slowdown from 100 us with `base_metrics` to 200 us with `candidate_metrics`.
inline Explanation explain_slowdown(const MetricValues& base_metrics,
                                    const MetricValues& candidate_metrics,
                                    const std::string& rules_toml = {}) {
  return get_item_explanation(
      make_explained_comparison(make_test_trial({make_kernel_with_metrics(base_metrics)},
                                                {make_kernel_with_metrics(candidate_metrics, 2e5)}),
                                rules_toml));
}

}  // namespace perfcheck::test
