#pragma once

#include "collectors/cupti/protocol/trace_format.hpp"

// Queries about the process into which the collector is injected.

namespace perfcheck::trace {

/// Returns true if this process was forked and has not called exec, like a Python worker.
[[nodiscard]] bool is_forked_worker();

/// Stores the path of each loaded one of `tracked_libraries` in `header.library_files`.
void record_loaded_libraries(Header& header);

}  // namespace perfcheck::trace
