#include "collectors/cupti/injected/feature_detector.hpp"

#include "collectors/cupti/injected/call_parameters.hpp"
#include "collectors/cupti/injected/cubin.hpp"

namespace perfcheck::trace {
namespace {

constexpr std::uint32_t cupti_12_8 = 26;
constexpr std::uint32_t cupti_13_0 = 130000;

}  // namespace

void FeatureDetector::inspect_call(ApiRole role, const CUpti_CallbackData& call) {
  switch (role) {
    case ApiRole::create_conditional_handle:
      has_conditional_nodes_ = true;
      if (header_.cupti_version < cupti_12_8) report_gap(TraceGap::conditional_node);
      break;
    case ApiRole::instantiate_with_flags:
      inspect_instantiation(get_parameters<cuGraphInstantiateWithFlags_params>(call).flags);
      break;
    case ApiRole::instantiate_with_parameters:
      inspect_instantiation(
          get_parameters<cuGraphInstantiateWithParams_params>(call).instantiateParams->flags);
      break;
    case ApiRole::update_kernel_node: {
      const auto& update = get_parameters<cuGraphExecKernelNodeSetParams_v2_params>(call);
      inspect_node_update(update.hNode, *update.nodeParams);
      break;
    }
    case ApiRole::update_node: {
      const auto& update = get_parameters<cuGraphExecNodeSetParams_params>(call);
      if (update.nodeParams->type == CU_GRAPH_NODE_TYPE_KERNEL)
        inspect_node_update(update.hNode, update.nodeParams->kernel);
      break;
    }
    default: break;
  }
}

void FeatureDetector::inspect_module(std::string_view cubin) {
  if (uses_dynamic_parallelism(cubin)) report_gap(TraceGap::child_kernel);
}

// `cuptiActivityEnableDeviceGraph` does not help: it extends the graph-level trace, which
// suppresses the records of all kernels in graphs.
void FeatureDetector::inspect_instantiation(std::uint64_t flags) {
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) report_gap(TraceGap::device_launch);
}

// `node` belongs to the graph that was instantiated, and still has the parameters that CUPTI 12
// keeps reporting. An update of the arguments alone leaves its records correct.
template <typename Parameters>
void FeatureDetector::inspect_node_update(CUgraphNode node, const Parameters& updated) {
  if (header_.cupti_version >= cupti_13_0) return;
  CUDA_KERNEL_NODE_PARAMS original{};
  if (driver_.get_kernel_node_parameters == nullptr ||
      driver_.get_kernel_node_parameters(node, &original) != CUDA_SUCCESS) {
    return report_gap(TraceGap::updated_node);
  }
  const void* const function =
      updated.func != nullptr ? static_cast<const void*>(updated.func) : updated.kern;
  if ((function != original.func && function != original.kern) ||
      get_shape(updated) != get_shape(original)) {
    report_gap(TraceGap::updated_node);
  }
}

void FeatureDetector::report_gap(TraceGap gap) { std::atomic_ref(header_.gap).store(gap); }

}  // namespace perfcheck::trace
