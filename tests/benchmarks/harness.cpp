// Benchmarks of perfcheck's own processing, for 10,000 kernels with five runs per side.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "collectors/importers/profile_file.hpp"
#include "harness/judge/judge.hpp"
#include "harness/report/json_report.hpp"
#include "harness/report/markdown.hpp"
#include "harness/report/verdict_report.hpp"
#include "harness/store/baselines.hpp"
#include "harness/util/files.hpp"
#include "tests/support/runs.hpp"

namespace perfcheck::test {
namespace {

constexpr int kernel_count = 10'000;

/// Every tenth kernel takes `factor` times as long.
Recording make_large_recording(double factor, std::minstd_rand& random) {
  std::normal_distribution noise(1.0, 0.005);
  Recording recording = make_test_recording({});
  for (Run& run : recording.runs) {
    for (int i = 0; i < kernel_count; ++i) {
      Item& item = run.items.emplace_back(make_kernel(
          fmt::format("library::detail::transform_kernel<library::policy<float, {}>>(const "
                      "T1 *, T1 *, int)",
                      i),
          std::round((1000 + i) * noise(random) * (i % 10 == 0 ? factor : 1))));
      item.metrics.set(Metric::registers, 32);
    }
  }
  return recording;
}

Trial make_large_trial() {
  std::minstd_rand random;
  return {.plan = {.workload = {.name = "app"},
                   .reference = {.baseline = make_large_recording(1, random)}},
          .state = {.candidate = make_large_recording(1.2, random)}};
}

template <typename Work>
void run_iterations(benchmark::State& state, Work work) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(work());
}

void judge_and_report(benchmark::State& state) {
  const Trial trial = make_large_trial();
  run_iterations(state,
                 [&] { return to_markdown(make_verdict_report(compare_trials({trial}, {}))); });
}
BENCHMARK(judge_and_report)->Unit(benchmark::kMillisecond);

void write_result(benchmark::State& state) {
  const Comparison comparison = compare_trials({make_large_trial()}, {});
  run_iterations(state, [&] { return render_json_report(comparison); });
}
BENCHMARK(write_result)->Unit(benchmark::kMillisecond);

void write_baseline(benchmark::State& state) {
  const Recording recording = make_large_trial().state.candidate;
  run_iterations(state, [&] { return format_baseline(recording); });
}
BENCHMARK(write_baseline)->Unit(benchmark::kMillisecond);

void read_baseline(benchmark::State& state) {
  const std::string text = format_baseline(make_large_trial().state.candidate);
  run_iterations(state, [&] { return parse_baseline(text, "app.toml"); });
}
BENCHMARK(read_baseline)->Unit(benchmark::kMillisecond);

void read_benchmark_json(benchmark::State& state) {
  std::string text = R"({"context": {}, "benchmarks": [)";
  for (int i = 0; i < kernel_count; ++i) {
    text += fmt::format(
        R"({0}{{"name": "sort/{1}", "run_name": "sort/{1}", "run_type": "iteration", "iterations": 1000,)"
        R"( "real_time": {2:.16e}, "cpu_time": {2:.16e}, "time_unit": "ns"}})",
        i > 0 ? ",\n" : "", i, 100.1 * (i + 1));
  }
  const TemporaryDirectory directory;
  write_file_atomically(directory.get_path() / "sort.json", text + "]}");
  run_iterations(state,
                 [&] { return read_profile(directory.get_path() / "sort.json", "sort.json"); });
}
BENCHMARK(read_benchmark_json)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace perfcheck::test
