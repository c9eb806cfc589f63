// The built-in rules on regressions.

#include "tests/support/explanations.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using enum Metric;

struct Scenario {
  std::string rule;
  MetricValues base;
  MetricValues matching;
  MetricValues non_matching;
};

TEST_CASE("each regression rule matches its cause and not a similar change") {
  const Scenario scenario = GENERATE(values<Scenario>({
      {"tail-wave", {{waves, 0.98}}, {{waves, 1.05}}, {{waves, 1.9}}},
      {"occupancy",
       {{registers, 32}, {theoretical_occupancy, 100}},
       {{registers, 72}, {theoretical_occupancy, 44}},
       {{registers, 40}, {theoretical_occupancy, 100}}},
      {"register-spill",
       {{local_sectors, 0}, {instructions, 1e6}},
       {{local_sectors, 4e5}, {instructions, 1e6}},
       {{local_sectors, 500}, {instructions, 1e6}}},
      {"register-spill", {}, {{local_memory, 128}}, {}},
      {"uncoalesced-access", {{excess_sectors, 0}}, {{excess_sectors, 75}}, {{excess_sectors, 10}}},
      // The non-matching kernel loads `float4`s.
      {"uncoalesced-access",
       {{sectors_per_load, 4}, {instructions, 1e6}},
       {{sectors_per_load, 16}, {instructions, 1e6}},
       {{sectors_per_load, 16}, {instructions, 4e5}}},
      {"bank-conflicts",
       {{bank_conflicts, 0}},
       {{bank_conflicts, 90}, {sol_l1, 90}},
       {{bank_conflicts, 90}, {sol_l1, 3}}},
      {"fp64", {{fp64_utilization, 0}}, {{fp64_utilization, 86}}, {{fp64_utilization, 1}}},
      // The non-matching kernel does the same tensor work in twice the time.
      {"tensor-cores",
       {{tensor_utilization, 60}},
       {{tensor_utilization, 0}},
       {{tensor_utilization, 30}}},
      {"divergence", {{active_threads, 32}}, {{active_threads, 16}}, {{active_threads, 30}}},
      {"cache-misses", {{l2_hit_rate, 90}}, {{l2_hit_rate, 40}}, {{l2_hit_rate, 80}}},
      {"more-traffic", {{dram_bytes, 1e8}}, {{dram_bytes, 2e8}}, {{dram_bytes, 1.1e8}}},
      {"more-instructions", {{instructions, 1e6}}, {{instructions, 2e6}}, {{instructions, 1.1e6}}},
      {"stalls", {{stall_barrier, 2}}, {{stall_barrier, 20}}, {{stall_barrier, 3}}},
      {"clock",
       {{sm_clock, 1.8e9}, {cycles, 1.8e5}},
       {{sm_clock, 0.9e9}, {cycles, 1.8e5}},
       {{sm_clock, 1.7e9}, {cycles, 3.4e5}}},
  }));
  CAPTURE(scenario.rule);

  CHECK(get_matched_rule_names(explain_slowdown(scenario.base, scenario.matching)) ==
        Names{scenario.rule});
  CHECK(get_matched_rule_names(explain_slowdown(scenario.base, scenario.non_matching)).empty());
  CHECK(get_matched_rule_names(explain_slowdown(scenario.matching, scenario.matching)).empty());
}

TEST_CASE("advice contains the values, a next step and an ncu command for the kernel") {
  Trial trial =
      make_test_trial({make_kernel_with_metrics({{registers, 32}, {theoretical_occupancy, 100}},
                                                1e5, 64, 256, "ns::gemm<4>(T1)")},
                      {make_kernel_with_metrics({{registers, 72}, {theoretical_occupancy, 44}}, 2e5,
                                                64, 256, "ns::gemm<4>(T1)")});
  trial.plan.workload.command = {"{root}/gemm", "a b"};
  trial.plan.workload.env = {{"TOKEN", "secret"}};

  CHECK(get_item_explanation(make_explained_comparison(trial), "ns::gemm<4>(T1)").advice ==
        std::vector<Advice>{{"occupancy",
                             "registers rose from 32 to 72, which cut occupancy from 100% to 44%",
                             "Try `__launch_bounds__`, or split the kernel.",
                             "ncu --target-processes all --kernel-id ::gemm:2 --section Occupancy "
                             "--section LaunchStats ./gemm 'a b'"}});
}

TEST_CASE("lower occupancy is attributed to the limiting resource") {
  const Explanation explanation =
      explain_slowdown({{registers, 32}, {shared_memory, 0}, {theoretical_occupancy, 100}},
                       {{registers, 40},
                        {shared_memory, 49152},
                        {theoretical_occupancy, 25},
                        {register_limit, 75},
                        {shared_memory_limit, 25}});
  CHECK_THAT(explanation.advice.at(0).finding, has_text("shared memory rose from 0 B to 48 KiB"));
}

TEST_CASE("advice lists causes before symptoms and has at most three entries") {
  const MetricValues base{{local_sectors, 0},
                          {instructions, 1e6},
                          {dram_bytes, 1e8},
                          {l2_hit_rate, 90},
                          {stall_long_scoreboard, 1}};
  const MetricValues candidate{{local_sectors, 1e6}, {instructions, 2e6},
                               {dram_bytes, 4e8},    {sol_dram, 99},
                               {l2_hit_rate, 70},    {stall_long_scoreboard, 50}};
  CHECK(get_matched_rule_names(explain_slowdown(base, candidate)) ==
        Names{"register-spill", "cache-misses", "more-traffic"});
}

TEST_CASE("a regression that matches no rule has a diagnostic with the reason") {
  CHECK_THAT(explain_slowdown({}, {}).unexplained_reason,
             has_diagnostic("rules.unexplained_without_counters"));
  CHECK_THAT(explain_slowdown({}, {{bank_conflicts, 90}}).unexplained_reason,
             has_diagnostic("rules.unexplained_without_base_counters"));
  CHECK_THAT(explain_slowdown({{sol_sm, 50}}, {{sol_sm, 50}}).unexplained_reason,
             has_diagnostic("rules.unexplained_with_counters"));
  CHECK_THAT(explain_slowdown({}, {}).command, has_text("--set full"));
}

Names find_rules_for_total(const std::vector<Item>& base, const std::vector<Item>& candidate,
                           std::string_view total_name = gpu_time_name) {
  return get_matched_rule_names(get_item_explanation(
      make_explained_comparison(make_test_trial(base, candidate)), total_name));
}

TEST_CASE("a smaller grid is a cause only if it no longer fills the GPU") {
  const auto find_rules_for_grid = [](std::uint32_t block_count) {
    return get_matched_rule_names(get_item_explanation(make_explained_comparison(make_test_trial(
        {make_kernel_with_metrics({{multiprocessors, 40}})},
        {make_kernel_with_metrics({{multiprocessors, 40}, {waves, block_count / 160.0}}, 2e5,
                                  block_count)}))));
  };
  CHECK(find_rules_for_grid(2) == Names{"grid-too-small"});
  CHECK(find_rules_for_grid(4000).empty());
}

TEST_CASE("added launches explain a total only if they account for its slowdown") {
  const std::vector<Item> base = append_total_items({make_kernel("a", 1e5), make_kernel("b", 1e3)});
  CHECK(find_rules_for_total(
            base, append_total_items({make_kernel("a", 1e5, 200), make_kernel("b", 1e3)})) ==
        Names{"more-launches"});
  CHECK(find_rules_for_total(
            base, append_total_items({make_kernel("a", 2e5), make_kernel("b", 1e3, 200)}))
            .empty());
}

TEST_CASE("copies explain a total only if they account for its slowdown") {
  const auto make_copy = [](double duration_ns) {
    Item item = make_timed_item(ItemKind::copy, "device to host", duration_ns);
    item.metrics.set(bytes, duration_ns);
    return item;
  };
  const std::vector<Item> base = append_total_items({make_kernel("a", 1e5), make_copy(1e4)});
  const std::vector<Item> slower_copy =
      append_total_items({make_kernel("a", 1e5), make_copy(1e7)}, 5e6);

  CHECK(find_rules_for_total(base, slower_copy, span_name) == Names{"copies", "idle-gaps"});
  CHECK(find_rules_for_total(base, slower_copy, "device to host") == Names{"copies"});
  CHECK(find_rules_for_total(base, append_total_items({make_kernel("a", 2e5), make_copy(2e4)}))
            .empty());
}

TEST_CASE("idle time explains a span only if it increased") {
  const std::vector<Item> base = append_total_items({make_kernel("a", 1e5)}, 1e7);
  CHECK(find_rules_for_total(base, append_total_items({make_kernel("a", 1e5)}, 3e7), span_name) ==
        Names{"idle-gaps"});
  CHECK(find_rules_for_total(base, append_total_items({make_kernel("a", 3e5)}, 1e7), span_name)
            .empty());
}

TEST_CASE("a replacement kernel and its total are explained against the replaced kernel") {
  const std::vector<Item> base = append_total_items(
      {make_kernel_with_metrics({{fp64_utilization, 0}}, 1e5, 64, 256, "f<float>(T1)")});
  const auto compare_replacement = [&](double duration_ns, double idle_ns) {
    return make_explained_comparison(make_test_trial(
        base, append_total_items({make_kernel_with_metrics({{fp64_utilization, 80}}, duration_ns,
                                                           64, 256, "f<double>(T1)")},
                                 idle_ns)));
  };
  const Comparison slower = compare_replacement(9e5, 0);

  CHECK(get_matched_rule_names(get_item_explanation(slower, "f<double>(T1)")) ==
        Names{"fp64", "kernel-replaced"});
  CHECK(get_item_explanation(slower, gpu_time_name).advice.at(0).kernel == "f<double>(T1)");
  CHECK(get_matched_rule_names(get_item_explanation(compare_replacement(1e5, 1e7), span_name)) ==
        Names{"idle-gaps"});
  CHECK(get_item_explanation(compare_replacement(1e5, 1e7), "f<double>(T1)").advice.empty());
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
