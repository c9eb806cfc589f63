#include "collectors/cupti/host/compatibility.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "collectors/device/identity.hpp"

namespace perfcheck::trace {
namespace {

using Capability = std::pair<int, int>;

/// The first release of CUPTI for each compute capability that 12.6 does not support.
constexpr auto min_cupti_versions = std::to_array<std::pair<Capability, std::string_view>>({
    {{10, 0}, "12.8"},
    {{10, 1}, "12.8"},
    {{12, 0}, "12.8"},
    {{12, 1}, "12.9"},
    {{10, 3}, "13.0"},
    {{11, 0}, "13.0"},
    {{10, 7}, "13.4"},
});

}  // namespace

std::string format_cupti_version(std::uint32_t version) {
  if (version < 130000) return fmt::format("12 (API {})", version);
  return fmt::format("{}.{}", version / 10000, version % 10000 / 100);
}

std::optional<Diagnostic> describe_trace_gap(const Header& header) {
  switch (header.gap) {
    case TraceGap::none: break;
    case TraceGap::conditional_node:
      return Diagnostic{"trace.conditional_graph_node",
                        {{"cupti_version", format_cupti_version(header.cupti_version)}}};
    case TraceGap::updated_node:
      return Diagnostic{"trace.updated_graph_node",
                        {{"cupti_version", format_cupti_version(header.cupti_version)}}};
    case TraceGap::device_launch: return Diagnostic{"trace.device_graph_launch"};
    case TraceGap::child_kernel: return Diagnostic{"trace.dynamic_parallelism"};
  }
  return std::nullopt;
}

std::optional<Diagnostic> describe_unsupported_gpu(const Header& header, const Device& device) {
  const CapabilitySet& supported = header.supported_capabilities;
  const auto major = static_cast<std::size_t>(device.compute_major);
  const unsigned minor = static_cast<unsigned>(device.compute_minor) % 16U;
  if (supported == CapabilitySet{} ||
      (major < supported.size() && ((supported[major] >> minor) & 1U) != 0)) {
    return std::nullopt;
  }
  const auto* const release =
      std::ranges::find(min_cupti_versions, Capability(device.compute_major, device.compute_minor),
                        [](const auto& entry) { return entry.first; });
  return Diagnostic{
      "trace.unsupported_gpu",
      {{"cupti_version", format_cupti_version(header.cupti_version)},
       {"gpu", get_model_name(device)},
       {"compute_major", device.compute_major},
       {"compute_minor", device.compute_minor},
       {"min_cupti_version", release != min_cupti_versions.end() ? release->second : ""}}};
}

}  // namespace perfcheck::trace
