// The real CUPTI's host API lists the counters of every chip without a GPU.

#include "collectors/cupti/injected/counter_set.hpp"

#include "tests/support/checks.hpp"
#include "tests/support/paths.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

std::size_t count_table_counters() {
  std::size_t count = 0;
  for (const MetricInfo& metric : metric_table) {
    count += (metric.counter.name != nullptr ? 1U : 0U) +
             (metric.counter.second_name != nullptr ? 1U : 0U);
  }
  return count;
}

struct Chip {
  const char* name;
  std::size_t core_pass_count;  // For the counters of `ncu --set basic`.
  std::size_t total_pass_count;
};

// A process can load only one CUPTI version, so each test must use a single `cupti_path`.
void check_chips(const std::string& cupti_path, std::initializer_list<Chip> chips) {
  const trace::ProfilerApi api(trace::open_cupti(cupti_path));
  for (const Chip& chip : chips) {
    INFO(chip.name);
    trace::CounterSet all_counters(api, chip.name, nullptr);
    CHECK(all_counters.get_counter_names().size() == count_table_counters());
    CHECK(all_counters.get_pass_count() == chip.total_pass_count);
    CHECK(trace::CounterSet(api, chip.name, nullptr, MetricSource::core).get_pass_count() ==
          chip.core_pass_count);
  }
}

TEST_CASE("CUPTI 12.6 has every counter on V100, A40 and H100, with the expected pass counts") {
  check_chips(real_cupti_12, {{"GV100", 17, 28}, {"GA102", 7, 12}, {"GH100", 9, 12}});
}

TEST_CASE("CUPTI 13 has every counter on A40 and H100, with the expected pass counts") {
  check_chips(real_cupti_13, {{"GA102", 7, 11}, {"GH100", 9, 12}});
}

TEST_CASE("every chip that CUPTI 13 supports has all counters, except DRAM on integrated GPUs") {
  const trace::ProfilerApi api(trace::open_cupti(real_cupti_13));
  auto chips = PERFCHECK_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params, ppChipNames);
  PERFCHECK_CALL(api, cuptiProfilerHostGetSupportedChips, &chips);

  REQUIRE(chips.numChips >= 20);
  for (const std::string chip : std::span(chips.ppChipNames, chips.numChips)) {
    INFO(chip);
    const bool is_integrated = chip.ends_with('B') || chip.ends_with('C');
    CHECK(trace::CounterSet(api, chip.c_str(), nullptr).get_counter_names().size() ==
          count_table_counters() - (is_integrated ? 2 : 0));
  }
  CHECK_THROWS_AS(trace::CounterSet(api, "GV100", nullptr), trace::ProfilerError);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
