#pragma once

#include "collectors/importers/io/input.hpp"
#include "collectors/importers/profile.hpp"

namespace perfcheck {

/// Streams a PyTorch profiler trace from `input`, which must be at its opening bracket. Only known
/// fields of each event are retained, because traces can contain access tokens.
[[nodiscard]] Profile read_kineto(Input& input);

}  // namespace perfcheck
