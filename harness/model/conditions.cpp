#include "harness/model/conditions.hpp"

#include <vector>

namespace perfcheck {

std::string format_throttle_reasons(std::uint64_t bits) {
  std::string names;
  for (const ThrottleReason& reason : throttle_reasons) {
    if ((bits & reason.bit) != 0) names.append(names.empty() ? "" : ", ").append(reason.name);
  }
  return names;
}

std::optional<Diagnostic> find_disturbance(const Conditions& conditions) {
  std::vector<std::string_view> reasons;
  for (const ThrottleReason& reason : throttle_reasons) {
    if (reason.is_disturbance && (conditions.throttle_mask & reason.bit) != 0)
      reasons.push_back(reason.name);
  }
  const bool is_shared = conditions.other_process_count > 0;
  if (reasons.empty() && !is_shared) return std::nullopt;
  return Diagnostic(
      "common.disturbance",
      {{"throttle_reasons", reasons},
       {"other_processes", is_shared ? conditions.other_process_count : ArgumentValue()}});
}

}  // namespace perfcheck
