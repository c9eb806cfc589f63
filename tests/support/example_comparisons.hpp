#pragma once

#include "tests/support/explanations.hpp"

// Example comparisons for the tests of all report formats.

namespace perfcheck::test {

inline Trial make_register_pressure_trial() {
  using enum Metric;
  const Item base = make_kernel_with_metrics({{registers, 32},
                                              {theoretical_occupancy, 100},
                                              {occupancy, 94},
                                              {sol_sm, 70},
                                              {sol_memory, 40},
                                              {tensor_utilization, 0}},
                                             1e5, 64, 128, "gemm<float>(T1 *)");
  const Item candidate = make_kernel_with_metrics({{registers, 72},
                                                   {theoretical_occupancy, 44},
                                                   {occupancy, 41},
                                                   {sol_sm, 47},
                                                   {sol_memory, 27},
                                                   {tensor_utilization, 0}},
                                                  1.5e5, 64, 128, "gemm<float>(T1 *)");
  Trial trial = make_test_trial(
      {base, make_kernel("scale()", 1e4), make_timed_item(ItemKind::total, "GPU time", 11e6)},
      {candidate, make_kernel("scale()", 1e4, 110),
       make_timed_item(ItemKind::total, "GPU time", 16.1e6)});
  trial.plan.workload.command = {"build/app"};
  trial.plan.workload.origin = {"bench/perfcheck.toml", 7};
  return trial;
}

/// Contains CI commands, Markdown, HTML and control characters, which reports must escape.
inline const std::string unsafe_text =
    "::error::a|b\\|c `x` ``<script>document.title='run'</script>@me #1 *b* [l](u) www.example.com "
    "\"&]]>"
    "##[error]\x1b[31m\n::error::boo\r\u202e\uffff";

inline Comparison make_unsafe_text_comparison() {
  Trial regressed_trial =
      make_test_trial({make_timed_item(ItemKind::benchmark, unsafe_text.substr(0, 70), 10),
                       make_kernel_with_metrics({}, 1e5, 1, 1, unsafe_text.substr(70))},
                      {make_timed_item(ItemKind::benchmark, unsafe_text.substr(0, 70), 20),
                       make_kernel_with_metrics({}, 2e5, 1, 1, unsafe_text.substr(70))});
  regressed_trial.plan.workload.command = {unsafe_text};
  const Trial failed_trial = make_failed_trial(
      "broken", Diagnostic("common.exception",
                           {{"reason", "case failed: " + unsafe_text + "` " + unsafe_text}})
                    .attach_output("```\n</details>\n::error::boo\n\x1b]0;title\a"));
  Comparison comparison = compare_trials({regressed_trial, failed_trial}, {});
  add_explanations(comparison, load_team_rules({}));
  return comparison;
}

}  // namespace perfcheck::test
