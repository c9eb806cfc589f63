#pragma once

#include <span>
#include <vector>

#include "harness/model/run.hpp"
#include "harness/model/workload.hpp"
#include "harness/util/diagnostic.hpp"

namespace perfcheck {

/// The change in duration that the machine's state could explain, as fractions.
struct Drift {
  double kernel_allowance = 0;  ///< The unobserved drift allowed for kernel durations.
  /// The unobserved drift allowed for durations that also depend on the CPU or the bus, which the
  /// probe kernels do not measure.
  double host_allowance = 0;
  double copy_time_fraction = 0;  ///< The fraction of the base's GPU time spent in copies.
  /// Measured from probes, disturbances or host load. It is added to the allowances.
  double observed_slowdown = 0;
  double observed_speedup = 0;
  /// True if both sides ran undisturbed on the same GPU and have probe times, so that the change in
  /// those times is the whole change in the GPU's speed.
  bool are_probes_reliable = false;
  std::vector<Diagnostic> notes;

  /// Returns the unobserved drift allowed for `item`, which depends on its kind.
  [[nodiscard]] double get_allowance(const Item& item) const;
};

/// Returns one diagnostic for each difference between `before` and `after` in the GPU, driver,
/// power limit, CUDA version or CUPTI version.
[[nodiscard]] std::vector<Diagnostic> find_version_changes(const Machine& before,
                                                           const Machine& after);

/// Returns one diagnostic for each library whose version differs between `before` and `after`.
/// Libraries are part of the code under test, so such a change does not increase the allowed drift.
[[nodiscard]] std::vector<Diagnostic> find_library_changes(const Machine& before,
                                                           const Machine& after);

/// Estimates the drift between the runs `base` and `candidate`. The kernel allowance is
/// `policy.steady_drift` if the GPU, driver and probe times are unchanged, and otherwise
/// `policy.drift`. The workload's own kernels are never used, so a uniform slowdown is detected.
[[nodiscard]] Drift estimate_drift(std::span<const Run> base, std::span<const Run> candidate,
                                   const Policy& policy);

}  // namespace perfcheck
