#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace perfcheck::trace {

/// If PERFCHECK_KEEP names a directory, writes CUPTI's raw `bytes` to the file PID-SEQUENCE-`label`
/// in it, for a bug report or a test fixture. Each process writes at most 4 MiB.
void write_debug_dump(std::string_view label, std::span<const std::uint8_t> bytes);

}  // namespace perfcheck::trace
