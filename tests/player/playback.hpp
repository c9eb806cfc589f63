#pragma once

#include <string>

#include "tests/player/recording.hpp"

namespace player {

/// A regression to inject into a recording.
struct Slowdown {
  std::string kernel;  ///< A substring of the recorded names of the kernels to slow down.
  double fraction = 0;
};

/// Initializes the fake driver, which loads the collector, and delivers the events and records of
/// `process` to it. Each recorded thread is played on a thread of its own.
void play_process(const Process& process, const Slowdown& slowdown);

}  // namespace player
