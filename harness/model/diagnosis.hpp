#pragma once

#include <optional>

#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// The outcome of one of the tests that `perfcheck doctor` makes.
struct MachineFinding {
  Diagnostic topic;
  std::optional<Diagnostic> facts;
  std::optional<Diagnostic> problem;  ///< Set if something cannot be measured, or may mislead.
  bool is_blocking = false;           ///< `problem` prevents a measurement.
};

}  // namespace perfcheck
