#pragma once

#include <algorithm>
#include <cmath>
#include <random>

namespace perfcheck::test {

/// A pseudorandom number generator whose sequence is determined by `seed`.
class RandomSource {
 public:
  explicit RandomSource(unsigned seed) : engine_(seed) {}

  /// Returns an integer in [0, `end`).
  [[nodiscard]] unsigned draw_index(std::size_t end) {
    return static_cast<unsigned>(engine_() % end);
  }
  /// Returns true with probability 1 / `denominator`.
  [[nodiscard]] bool draw_one_in(std::size_t denominator) { return draw_index(denominator) == 0; }
  [[nodiscard]] double draw_normal() { return std::normal_distribution<double>()(engine_); }

  /// Returns a log-uniform sample from [`low`, `high`).
  [[nodiscard]] double draw_log_uniform(double low, double high) {
    return low * std::pow(high / low, std::uniform_real_distribution<double>()(engine_));
  }

  template <typename List>
  [[nodiscard]] auto draw_element(const List& list) {
    return list[draw_index(list.size())];
  }

  template <typename List>
  void shuffle(List& list) {
    std::ranges::shuffle(list, engine_);
  }

 private:
  std::mt19937 engine_;
};

}  // namespace perfcheck::test
