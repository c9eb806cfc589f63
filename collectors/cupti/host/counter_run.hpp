#pragma once

#include <span>
#include <string>

#include "collectors/interface/job.hpp"
#include "harness/model/counters.hpp"

namespace perfcheck {

struct CounterRun {
  CounterResult result;
  bool is_refusal_permanent = false;  ///< The refusal applies to every workload on these GPUs.
  std::string chip;
  unsigned pass_count = 0;
};

/// Rounds `value` to four significant digits, which exceeds the precision of a single launch and
/// keeps baselines readable.
[[nodiscard]] double round_counter_value(double value);

/// Extends `command.timeout`, if set, by `settings.timeout` for each of `replay_count` replays, up
/// to 100.
void extend_timeout_for_replays(Command& command, const CounterSettings& settings,
                                std::int64_t replay_count);

/// Runs `job.command` and replays the launches in `requests` under the range profiler. Retries, a
/// limited number of times, for launches that were not reached because of a hang or a crash, or
/// because another of the command's processes held the counters. Failures are in the result.
[[nodiscard]] CounterRun run_counter_replay(const Job& job, const CounterSettings& settings,
                                            std::span<const CounterRequest> requests);

}  // namespace perfcheck
