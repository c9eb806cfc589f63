#pragma once

#include "collectors/importers/io/input.hpp"

namespace perfcheck {

/// Returns `input` decompressed if it is gzip or zstd data, and as UTF-8 without the byte order
/// mark if it has one.
[[nodiscard]] Input decode_input(Input input);

}  // namespace perfcheck
