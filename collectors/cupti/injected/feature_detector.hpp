#pragma once

#include <atomic>
#include <string_view>

#include "collectors/cupti/injected/api_roles.hpp"
#include "collectors/cupti/protocol/trace_format.hpp"
#include "collectors/device/driver.hpp"

namespace perfcheck::trace {

/// Detects the features of CUDA whose records need special handling, and sets `Header::gap` where
/// the loaded CUPTI would omit or mislabel them. Thread-safe.
class FeatureDetector {
 public:
  FeatureDetector(Header& header, const Driver& driver) : header_(header), driver_(driver) {}

  /// `call` is the exit callback of a successful call.
  void inspect_call(ApiRole role, const CUpti_CallbackData& call);
  void inspect_module(std::string_view cubin);

  [[nodiscard]] bool has_conditional_nodes() const {
    return has_conditional_nodes_.load(std::memory_order_relaxed);
  }

 private:
  void inspect_instantiation(std::uint64_t flags);
  template <typename Parameters>
  void inspect_node_update(CUgraphNode node, const Parameters& updated);
  void report_gap(TraceGap gap);

  Header& header_;
  const Driver& driver_;
  std::atomic<bool> has_conditional_nodes_ = false;
};

}  // namespace perfcheck::trace
