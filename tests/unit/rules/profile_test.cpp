// The built-in rules with no baseline.

#include "tests/support/explanations.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using enum Metric;

struct Scenario {
  std::string rule;
  MetricValues matching;
  MetricValues non_matching;
};

TEST_CASE("each profile rule matches its bottleneck and not a similar kernel") {
  const Scenario scenario = GENERATE(values<Scenario>({
      {"grid-too-small", {{waves, 0.1}}, {{waves, 0.1}, {sol_sm, 80}, {sol_memory, 10}}},
      {"tail-wave", {{waves, 1.1}}, {{waves, 20.1}}},
      {"occupancy",
       {{theoretical_occupancy, 25}, {register_limit, 25}},
       {{theoretical_occupancy, 25}, {register_limit, 25}, {tensor_utilization, 70}}},
      {"register-spill",
       {{local_sectors, 2e5}, {instructions, 1e6}},
       {{local_sectors, 2e3}, {instructions, 1e6}}},
      {"uncoalesced-access",
       {{excess_sectors, 67}, {sol_l1, 74}},
       {{excess_sectors, 67}, {sol_l1, 2}}},
      {"uncoalesced-access", {{sectors_per_load, 32}}, {{sectors_per_load, 16}}},
      {"bank-conflicts", {{bank_conflicts, 90}}, {{bank_conflicts, 10}}},
      {"fp64", {{fp64_utilization, 85}}, {{fp64_utilization, 30}}},
      {"tensor-cores",
       {{sol_sm, 85},
        {sol_memory, 40},
        {tensor_utilization, 0},
        {shared_memory, 8192},
        {instructions, 1e9},
        {dram_bytes, 1e7}},
       {{sol_sm, 85},
        {sol_memory, 40},
        {shared_memory, 8192},
        {instructions, 1e9},
        {dram_bytes, 1e7}}},
      {"divergence", {{active_threads, 12}}, {{active_threads, 28}}},
      {"cache-misses",
       {{sol_sm, 5},
        {sol_memory, 20},
        {l1_hit_rate, 1},
        {l2_hit_rate, 5},
        {stall_long_scoreboard, 50},
        {waves, 9}},
       {{sol_sm, 5},
        {sol_memory, 70},
        {l1_hit_rate, 1},
        {l2_hit_rate, 5},
        {stall_long_scoreboard, 50},
        {waves, 9}}},
      {"more-traffic", {{sol_dram, 90}}, {{sol_dram, 70}}},
      {"stalls",
       {{sol_sm, 20}, {sol_memory, 20}, {stall_barrier, 20}},
       {{sol_sm, 70}, {sol_memory, 20}, {stall_barrier, 20}}},
  }));
  CAPTURE(scenario.rule);

  CHECK(get_matched_rule_names(get_item_explanation(make_explained_profile(
            {make_kernel_with_metrics(scenario.matching)}))) == Names{scenario.rule});
  CHECK(get_item_explanation(
            make_explained_profile({make_kernel_with_metrics(scenario.non_matching)}))
            .advice.empty());
}

TEST_CASE("a small grid is reported only for significant kernels that are not final reductions") {
  const auto make_small_grid_kernel = [](const std::string& name) {
    return make_kernel_with_metrics(
        {{multiprocessors, 40}, {occupancy, 25}, {theoretical_occupancy, 100}}, 1e5, 2, 256, name);
  };

  CHECK(get_matched_rule_names(get_item_explanation(
            make_explained_profile({make_small_grid_kernel("solve")}), "solve")) ==
        Names{"grid-too-small"});
  CHECK(get_item_explanation(make_explained_profile({make_small_grid_kernel("solve_9_gpu__red")}),
                             "solve_9_gpu__red")
            .advice.empty());
  CHECK(get_item_explanation(make_explained_profile({make_small_grid_kernel("solve"),
                                                     make_kernel_with_metrics({}, 1e7)}),
                             "solve")
            .advice.empty());
}

TEST_CASE("tensor core use is not inferred from a kernel name") {
  CHECK(get_item_explanation(make_explained_profile(
                                 {make_kernel_with_metrics({}, 1e5, 8192, 256, "volta_sgemm_nn")}),
                             "volta_sgemm_nn")
            .advice.empty());
}

TEST_CASE("launch overhead, copies and idle gaps are detected without hardware counters") {
  Item copy = make_timed_item(ItemKind::copy, "host to device", 5e6);
  copy.metrics.set(bytes, 1e8);

  CHECK(get_matched_rule_names(get_item_explanation(
            make_explained_profile({make_kernel("k", 2e3, 5000)}, 2e7), span_name)) ==
        Names{"more-launches"});
  CHECK(get_matched_rule_names(get_item_explanation(
            make_explained_profile({make_kernel("k", 1e5)}, 2e7), span_name)) ==
        Names{"idle-gaps"});
  CHECK(get_item_explanation(make_explained_profile({make_kernel("k", 1e5)}, 2e6), span_name)
            .advice.empty());
  CHECK(get_matched_rule_names(get_item_explanation(
            make_explained_profile({make_kernel("k", 1e5), copy}), copy.name)) == Names{"copies"});
  CHECK(get_item_explanation(make_explained_profile({make_kernel("k", 1e6), copy}), copy.name)
            .advice.empty());
}

TEST_CASE("the estimated savings of a kernel do not exceed its duration") {
  const Item kernel = make_kernel_with_metrics({{multiprocessors, 132},
                                                {bank_conflicts, 99},
                                                {sol_l1, 99},
                                                {excess_sectors, 90},
                                                {active_threads, 2}},
                                               1e5, 30);
  const Explanation explanation = get_item_explanation(make_explained_profile({kernel}));
  double total_saving_ns = 0;
  for (const Advice& advice : explanation.advice) total_saving_ns += advice.saving_ns;

  CHECK(total_saving_ns > 0.9 * kernel.total_ns);
  CHECK(total_saving_ns <= kernel.total_ns);
}

TEST_CASE("a profile summarizes the bottleneck, occupancy, stalls, cache use and waves") {
  const Item kernel = make_kernel_with_metrics({{sol_sm, 20},
                                                {sol_memory, 45},
                                                {sol_dram, 45},
                                                {theoretical_occupancy, 50},
                                                {register_limit, 50},
                                                {occupancy, 30},
                                                {stall_barrier, 3},
                                                {stall_long_scoreboard, 12},
                                                {l1_hit_rate, 2},
                                                {l2_hit_rate, 30},
                                                {waves, 4}});
  std::string text;
  for (const Answer& answer : get_item_explanation(make_explained_profile({kernel})).answers)
    text += answer.text + "\n";

  CHECK(text == R"(Bound by latency: neither the SMs, at 20% of peak, nor memory is near its limit.
Registers limit occupancy to 50%.
Achieved occupancy, 30%, falls short of the theoretical 50%.
Warps stall most on global memory, for 12 cycles an instruction.
Data is streamed (2% hits in L1, 30% in L2), at 45% of peak DRAM bandwidth.
There is enough work to fill the GPU (waves: 4).
)");
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
