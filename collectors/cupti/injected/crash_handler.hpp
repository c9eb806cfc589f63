#pragma once

#include "collectors/cupti/protocol/trace_format.hpp"

namespace perfcheck::trace {

/// Installs handlers that record a fatal signal of this process in `crash`, since a wrapper or
/// parent process may hide the exit status. A previously installed handler still runs and may
/// recover; if one exists, only a fault inside a call to the collector is recorded.
void install_crash_handler(Crash& crash);

}  // namespace perfcheck::trace
