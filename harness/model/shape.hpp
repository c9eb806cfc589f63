#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>

namespace perfcheck {

struct Shape {
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};

  auto operator<=>(const Shape&) const = default;
};

[[nodiscard]] constexpr double compute_volume(const std::array<std::uint32_t, 3>& sizes) {
  return static_cast<double>(sizes[0]) * sizes[1] * sizes[2];
}

/// Returns a hash of `shape` and `seed`. It is fast enough to compute on every launch.
[[nodiscard]] constexpr std::uint64_t compute_hash(const Shape& shape, std::uint64_t seed) {
  for (std::size_t i = 0; i < 3; ++i) {
    seed = std::rotl(seed * 0x9e3779b97f4a7c15U, 29) + shape.grid[i] +
           (std::uint64_t{shape.block[i]} << 32U);
  }
  return seed;
}

/// A kernel launched in more shapes than this is folded into one item without a shape.
inline constexpr std::size_t max_shapes_per_kernel = 64;

}  // namespace perfcheck
