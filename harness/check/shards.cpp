#include "harness/check/shards.hpp"

#include <algorithm>
#include <numeric>

namespace perfcheck {
namespace {

constexpr double startup_seconds = 0.1;  // No process gets a CUDA context in less.
constexpr double case_seconds = 0.5;     // Google Benchmark repeats each case for this long.

double estimate_run_seconds(const Run& run) {
  double span_ns = 0;
  double kernel_ns = 0;
  double cases = 0;
  for (const Item& item : run.items) {
    if (item.kind == ItemKind::total) span_ns = std::max(span_ns, item.total_ns);
    if (item.kind == ItemKind::kernel) kernel_ns += item.total_ns;
    if (item.kind == ItemKind::benchmark) ++cases;
  }
  return startup_seconds +
         std::max((span_ns > 0 ? span_ns : kernel_ns) / 1e9, cases * case_seconds);
}

}  // namespace

std::vector<double> estimate_run_durations(const BaselineSource& source,
                                           std::span<const Workload> workloads) {
  auto files = list_baselines_by_workload(source, workloads);
  std::vector<double> seconds;
  for (const Workload& workload : workloads) {
    double& longest = seconds.emplace_back();
    for (const auto& file : files[workload.name]) {
      const Recording stored =
          parse_baseline(source.read_file(file).value_or(""), source.format_location(file));
      longest = std::max(longest, estimate_run_seconds(stored.runs.front()));
    }
  }
  const auto known_count =
      static_cast<double>(std::ssize(seconds) - std::ranges::count(seconds, 0.0));
  const double mean_seconds =
      known_count > 0 ? std::accumulate(seconds.begin(), seconds.end(), 0.0) / known_count : 1;
  std::ranges::replace(seconds, 0.0, mean_seconds);
  return seconds;
}

std::vector<std::size_t> assign_shards(std::span<const double> seconds, std::size_t shard_count) {
  std::vector<std::size_t> longest_first(seconds.size());
  std::ranges::iota(longest_first, 0);
  std::ranges::stable_sort(longest_first, std::greater{},
                           [&](std::size_t i) { return seconds[i]; });
  std::vector<double> loads(shard_count);
  std::vector<std::size_t> shard_indices(seconds.size());
  for (const std::size_t i : longest_first) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += seconds[i];
    shard_indices[i] = static_cast<std::size_t>(lightest - loads.begin());
  }
  return shard_indices;
}

}  // namespace perfcheck
