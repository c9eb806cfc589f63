#pragma once

#include <span>

#include "harness/model/run.hpp"
#include "harness/serialization/fields.hpp"

namespace perfcheck {

/// Write and read `conditions` in `recording`: for each field that is known in any of `runs`, an
/// array with one value per run.
void write_conditions(json::object& recording, std::span<const Run> runs);
void read_conditions(const Fields& recording, std::span<Run> runs);

}  // namespace perfcheck
