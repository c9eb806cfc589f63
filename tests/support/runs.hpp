#pragma once

#include <string>
#include <utility>
#include <vector>

#include "harness/model/trial.hpp"

// Synthetic runs, for tests and benchmarks.

namespace perfcheck::test {

inline Item make_kernel(std::string name, double mean_ns, double launch_count = 100,
                        std::uint32_t block_size = 128) {
  return {.kind = ItemKind::kernel,
          .name = std::move(name),
          .shape = Shape{.grid = {64, 1, 1}, .block = {block_size, 1, 1}},
          .launch_count = launch_count,
          .total_ns = mean_ns * launch_count};
}

inline Item make_timed_item(ItemKind kind, std::string name, double total_ns,
                            double launch_count = 1) {
  return {
      .kind = kind, .name = std::move(name), .launch_count = launch_count, .total_ns = total_ns};
}

inline Run make_test_run(std::vector<Item> items) {
  return {.machine = {.key = "example", .model = "Example GPU"}, .items = std::move(items)};
}

inline Recording make_test_recording(const std::vector<Item>& items, std::size_t run_count = 5) {
  return {.workload = "app",
          .definition = {{"command", "0"}},
          .runs = std::vector(run_count, make_test_run(items))};
}

inline Trial make_test_trial(const std::vector<Item>& base, const std::vector<Item>& candidate) {
  return {
      .plan = {.workload = {.name = "app"}, .reference = {.baseline = make_test_recording(base)}},
      .state = {.candidate = make_test_recording(candidate)}};
}

/// Makes the baseline of `trial` its base build.
inline void use_base_build(Trial& trial) {
  trial.state.basis = Basis::base_build;
  trial.state.base_build = std::exchange(trial.plan.reference.baseline, {}).value_or(Recording());
}

inline Trial make_failed_trial(const std::string& name, const Diagnostic& error) {
  Trial trial{.plan = {.workload = {.name = name}}};
  trial.state.diagnostics.add_error(error);
  return trial;
}

}  // namespace perfcheck::test
