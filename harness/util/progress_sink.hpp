#pragma once

#include <cstdint>
#include <string_view>

#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// A lock that another perfcheck process holds.
enum class LockKind : std::uint8_t { gpu, directory };

/// Receives the events of a command while it runs. This base class ignores them all.
class ProgressSink {
 public:
  ProgressSink() = default;
  ProgressSink(const ProgressSink&) = delete;
  ProgressSink& operator=(const ProgressSink&) = delete;
  virtual ~ProgressSink() = default;

  /// A build or a run starts. It lasts until the next step.
  virtual void begin_step(const Diagnostic& /*step*/) {}
  /// Called a few times a second while the current step waits for a lock.
  virtual void report_wait(LockKind /*lock*/) {}
  /// Receives a child process's output as it arrives, and empty text a few times a second.
  virtual void report_output(std::string_view /*output*/) {}
  /// Receives a diagnostic that is not part of the command's result.
  virtual void report(Severity /*severity*/, const Diagnostic& /*diagnostic*/) {}

  void report_note(const Diagnostic& note) { report(Severity::note, note); }
  void report_warning(const Diagnostic& warning) { report(Severity::warning, warning); }
};

}  // namespace perfcheck
