#include "tests/replay/peers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "harness/judge/statistics.hpp"

namespace perfcheck::replay {
namespace {

using Values = std::vector<double>;

double get_count(const Values& values) { return static_cast<double>(values.size()); }

/// `ddof` is the delta degrees of freedom: 0 for a population, 1 for a sample.
double compute_standard_deviation(const Values& values, double ddof) {
  const double mean = compute_mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return std::sqrt(sum / (get_count(values) - ddof));
}

double interpolate_quantile(const Values& sorted, double probability) {
  const double index = std::clamp(probability, 0.0, 1.0) * (get_count(sorted) - 1);
  return std::lerp(sorted[static_cast<std::size_t>(index)],
                   sorted[static_cast<std::size_t>(std::ceil(index))], index - std::floor(index));
}

/// A two-sided Mann-Whitney U test on run means at the 5% level: U <= 2 with five runs per side.
bool apply_google_benchmark_rule(const Samples& base, const Samples& candidate) {
  double u = 0;
  for (const double base_ns : base.means) {
    for (const double candidate_ns : candidate.means)
      u += candidate_ns < base_ns ? 1 : candidate_ns == base_ns ? 0.5 : 0;
  }
  return u <= 2;
}

bool apply_bencher_rule(const Samples& base, const Samples& candidate) {
  constexpr double t_99_with_4_df = 3.747;
  return compute_mean(candidate.means) >
         compute_mean(base.means) + (t_99_with_4_df * compute_standard_deviation(base.means, 0));
}

bool apply_nvbench_legacy_rule(const Samples& base, const Samples& candidate) {
  const double base_ns = compute_mean(base.durations_ns);
  const double candidate_ns = compute_mean(candidate.durations_ns);
  return (candidate_ns / base_ns) - 1 >
         std::min(compute_standard_deviation(base.durations_ns, 1) / base_ns,
                  compute_standard_deviation(candidate.durations_ns, 1) / candidate_ns);
}

bool apply_nvbench_robust_rule(const Samples& base, const Samples& candidate) {
  return candidate.durations_ns.front() > 1.005 * interpolate_quantile(base.durations_ns, 0.75);
}

/// The 95% confidence interval of the change is above 1%.
bool apply_criterion_rule(const Samples& base, const Samples& candidate) {
  const auto compute_standard_error = [](const Values& values) {
    return compute_standard_deviation(values, 1) / std::sqrt(get_count(values));
  };
  return compute_mean(candidate.durations_ns) - (1.01 * compute_mean(base.durations_ns)) >
         1.96 * std::hypot(compute_standard_error(base.durations_ns),
                           compute_standard_error(candidate.durations_ns));
}

/// The medians differ by more than 10%, and their 99% confidence intervals are disjoint.
bool apply_asv_rule(const Samples& base, const Samples& candidate) {
  const auto compute_half_width = [](const Values& values) {
    return 2.576 / 2 / std::sqrt(get_count(values));
  };
  return interpolate_quantile(candidate.durations_ns, 0.5) >
             1.1 * interpolate_quantile(base.durations_ns, 0.5) &&
         interpolate_quantile(candidate.durations_ns,
                              0.5 - compute_half_width(candidate.durations_ns)) >
             interpolate_quantile(base.durations_ns, 0.5 + compute_half_width(base.durations_ns));
}

bool apply_action_benchmark_rule(const Samples& base, const Samples& candidate) {
  return compute_mean(candidate.means) > 2 * compute_mean(base.means);
}

constexpr auto all_peers =
    std::to_array<Peer>({{"Google Benchmark", apply_google_benchmark_rule},
                         {"Bencher", apply_bencher_rule},
                         {"nvbench, legacy", apply_nvbench_legacy_rule},
                         {"nvbench, robust", apply_nvbench_robust_rule},
                         {"criterion", apply_criterion_rule},
                         {"asv", apply_asv_rule},
                         {"github-action-benchmark", apply_action_benchmark_rule}});

}  // namespace

std::span<const Peer> get_peers() { return all_peers; }

}  // namespace perfcheck::replay
