// Benchmarks of the collector's per-launch overhead, on synthetic records that the real CUPTI
// iterates over. No GPU is used, so CUPTI's cost of creating a record is excluded.

#include <benchmark/benchmark.h>

#include <random>
#include <utility>

#include "tests/support/paths.hpp"
#include "tests/support/record_feed.hpp"

namespace perfcheck::test {
namespace {

constexpr int records_per_buffer = 4000;

/// Times the aggregation of a full buffer. Kernels appear in random order, each with four launch
/// shapes and with durations that vary by 10%.
void record_path(benchmark::State& state) {
  RecordFeed feed(real_cupti_13);
  std::vector<std::string> names(static_cast<std::size_t>(state.range(0)));
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = std::string(200, 'k') + std::to_string(i);
  for (int depth = 0; depth < state.range(1); ++depth)
    feed.ranges.push_range({}, "range" + std::to_string(depth));

  std::minstd_rand random;
  std::uint64_t time_ns = 1;
  while (state.KeepRunningBatch(records_per_buffer)) {
    state.PauseTiming();
    for (int i = 0; i < records_per_buffer; ++i) {
      const std::size_t kernel_index = random() % names.size();
      const std::uint64_t random_bits = random();
      feed.launch_kernel(names[kernel_index].c_str(), time_ns += 1000,
                         (1000 + (random_bits % 100)) * (kernel_index + 1),
                         static_cast<std::int32_t>(1 + (random_bits >> 29U)));
    }
    state.ResumeTiming();
    feed.deliver_buffer();
  }
  while (feed.ranges.pop_range({}) > 0) continue;
  if (std::cmp_not_equal(feed.get_trace_header().delivered_count, state.iterations()))
    state.SkipWithError("records were lost");
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(record_path)
    ->ArgNames({"kernels", "ranges"})
    ->Args({10, 0})
    ->Args({100, 3})
    ->Args({2000, 3});

void launch_callback(benchmark::State& state) {
  const trace::RangeTracker ranges({});
  trace::CorrelationTable correlation_table;
  trace::FunctionTable functions;
  const std::string symbol(200, 'k');
  std::uint32_t correlation = 0;
  while (state.KeepRunning()) {
    correlation_table.insert_entry(++correlation, ranges.get_scope(),
                                   functions.find_or_insert(nullptr, symbol.c_str()));
    benchmark::DoNotOptimize(correlation_table.claim_entry(correlation - 1000));
  }
}
BENCHMARK(launch_callback);

void nvtx_push_and_pop(benchmark::State& state) {
  trace::RangeTracker ranges({});
  while (state.KeepRunning()) {
    ranges.push_range({}, "forward layer 12");
    ranges.pop_range({});
  }
}
BENCHMARK(nvtx_push_and_pop);

}  // namespace
}  // namespace perfcheck::test
