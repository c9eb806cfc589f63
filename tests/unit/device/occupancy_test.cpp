#include "collectors/device/occupancy.hpp"

#include "tests/support/checks.hpp"

namespace perfcheck::test::TEST_FILE_ID {
namespace {

constexpr Device h100{.compute_major = 9,
                      .compute_minor = 0,
                      .multiprocessor_count = 132,
                      .max_threads_per_block = 1024,
                      .max_threads_per_multiprocessor = 2048,
                      .registers_per_block = 65536,
                      .registers_per_multiprocessor = 65536,
                      .shared_bytes_per_block = 48 * 1024,
                      .opt_in_shared_bytes_per_block = 227 * 1024,
                      .shared_bytes_per_multiprocessor = 228 * 1024,
                      .reserved_shared_bytes_per_block = 1024};
constexpr Shape shape{.grid = {528, 1, 1}, .block = {128, 1, 1}};

TEST_CASE("registers limit theoretical occupancy") {
  CHECK(compute_launch_metrics(h100, shape,
                               {.register_count = 32})[Metric::theoretical_occupancy] == 100);
  CHECK(compute_launch_metrics(h100, shape,
                               {.register_count = 72})[Metric::theoretical_occupancy] == 43.75);
}

TEST_CASE("shared memory above 48 KiB is treated as opted in") {
  const Metrics metrics = compute_launch_metrics(
      h100, shape, {.register_count = 32, .dynamic_shared_bytes = 100 * 1024});
  CHECK(metrics[Metric::theoretical_occupancy] == 12.5);
  CHECK(metrics[Metric::waves] == 2);
}

TEST_CASE("an unknown launch metric is absent, not zero") {
  Device unknown_device = h100;
  unknown_device.compute_major = 99;
  const Metrics metrics = compute_launch_metrics(unknown_device, shape, {.register_count = 32});

  CHECK(metrics[Metric::registers] == 32);
  CHECK_FALSE(metrics[Metric::theoretical_occupancy].has_value());
  CHECK_FALSE(metrics[Metric::local_memory].has_value());
}

}  // namespace
}  // namespace perfcheck::test::TEST_FILE_ID
