#include <benchmark/benchmark.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace {

constexpr std::size_t side = 512;

void brighten(benchmark::State& state) {
  std::vector<std::uint32_t> pixels(side * side);
  while (state.KeepRunning()) {
    for (std::size_t y = 0; y < side; ++y) {
      for (std::size_t x = 0; x < side; ++x) pixels[(y * side) + x] += 1;
    }
    benchmark::DoNotOptimize(pixels.data());
    benchmark::ClobberMemory();
  }
}
BENCHMARK(brighten);

void checksum(benchmark::State& state) {
  const std::vector<std::uint32_t> pixels(side * side, 7);
  while (state.KeepRunning()) {
    std::uint64_t sum = 0;
    for (const std::uint32_t pixel : pixels) sum = (sum ^ pixel) * 0x100000001b3;
    benchmark::DoNotOptimize(sum);
  }
}
BENCHMARK(checksum);

}  // namespace

BENCHMARK_MAIN();
