#pragma once

#include <filesystem>
#include <optional>

#include "collectors/cupti/host/process_trace.hpp"
#include "collectors/interface/job.hpp"

// Functions shared by traced runs and counter runs.

namespace perfcheck {

/// Returns `job.command` with the collector injected and writing to `output_directory`. Throws a
/// measurement error if CUDA_INJECTION64_PATH is already set.
[[nodiscard]] Command make_injected_command(const Job& job,
                                            const std::filesystem::path& output_directory);

/// Returns the result of `trace::diagnose_trace`, unless the root cause is an unsupported driver or
/// GPU in `devices`, in which case it returns that cause.
[[nodiscard]] std::optional<Diagnostic> find_trace_fault(const trace::ProcessTrace& trace,
                                                         const DeviceList& devices);

}  // namespace perfcheck
