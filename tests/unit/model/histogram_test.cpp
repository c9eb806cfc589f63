#include "harness/model/histogram.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

using Durations = std::vector<std::uint64_t>;

Histogram make_histogram(std::span<const std::uint64_t> durations) {
  Histogram histogram;
  for (const std::uint64_t duration_ns : durations) histogram.add(duration_ns);
  return histogram;
}

double compute_exact_winsorized_total(Durations durations) {
  std::ranges::sort(durations, std::greater{});
  const auto tail_count = static_cast<std::ptrdiff_t>((durations.size() + 19) / 20);
  std::fill_n(durations.begin(), tail_count, *(durations.begin() + tail_count));
  return static_cast<double>(std::reduce(durations.begin(), durations.end()));
}

Durations generate_lognormal_durations(std::size_t count, double log_stddev) {
  std::mt19937 random;
  std::lognormal_distribution distribution(std::log(50'000), log_stddev);
  Durations durations(count);
  std::ranges::generate(durations,
                        [&] { return static_cast<std::uint64_t>(distribution(random)); });
  return durations;
}

TEST_CASE("count and total stay exact over any range of durations") {
  Durations durations{1};
  for (int bit = 1; bit < 62; ++bit) durations.push_back((std::uint64_t{1} << bit) + 1);
  const Histogram histogram = make_histogram(durations);

  CHECK(histogram.get_count() == 62);
  CHECK(histogram.get_total_ns() == std::reduce(durations.begin(), durations.end()));
}

TEST_CASE("a cold first launch is in the tail, unless there are under five launches") {
  CHECK(make_histogram(Durations{9000, 1000, 1000, 1000, 1000}).compute_tail_ns() ==
        Approx(8000).margin(2));
  CHECK(make_histogram(Durations{9000, 1000, 1000, 1000}).compute_tail_ns() == 0);
}

TEST_CASE("the winsorized total is accurate to 0.2%, or 1% for widely spread durations") {
  const auto count = GENERATE(5U, 40U, 1000U, 100'000U);
  const double log_stddev = GENERATE(0.01, 0.2, 1.0);
  Durations durations = generate_lognormal_durations(count, log_stddev);
  durations.front() *= 1000;
  const Histogram histogram = make_histogram(durations);

  CHECK(static_cast<double>(histogram.get_total_ns()) - histogram.compute_tail_ns() ==
        Approx(compute_exact_winsorized_total(durations)).epsilon(log_stddev < 1 ? 0.002 : 0.01));
}

TEST_CASE("neither order nor merging changes a histogram") {
  Durations durations = generate_lognormal_durations(5000, 0.5);
  const Histogram expected = make_histogram(durations);
  std::ranges::sort(durations);
  Histogram merged = make_histogram(std::span(durations).last(10));
  merged.merge(make_histogram(std::span(durations).first(4990)));

  CHECK(merged.get_total_ns() == expected.get_total_ns());
  CHECK(merged.compute_tail_ns() == expected.compute_tail_ns());
}

TEST_CASE("nothing is winsorized if a coarse timer attributes all time to one launch") {
  Histogram durations;
  for (int i = 0; i < 20; ++i) durations.add(i == 0 ? 1000 : 0);
  CHECK(durations.compute_tail_ns() == 0);
}

TEST_CASE("launches of zero duration have no negative tail") {
  Histogram histogram;
  for (int i = 0; i < 1000; ++i) histogram.add(0);
  CHECK(histogram.compute_tail_ns() == 0);
  histogram.add(1000);
  CHECK(histogram.compute_tail_ns() == 0);
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
