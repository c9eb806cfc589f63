// The driver's functions for graphs. They reproduce the defects of the loaded CUPTI version.

#include <utility>

#include "tests/fakes/work.hpp"

namespace fake {
namespace {

// There is one executable graph at a time, always at the same address.
thread_local CUgraph_st executable;
std::atomic<std::uint32_t> last_graph_id = 0;
std::atomic<bool> has_conditional_node = false;

CUresult begin_capture(CUpti_CallbackId id, CUstream stream, CUgraph graph) {
  return invoke_plain_api(id, [&] {
    stream->capture = graph;
    ++get_replay_state().capture_count;
  });
}

/// The body's records have no correlation id. Before CUPTI 12.8 there are none.
Work create_conditional_work(CUgraph body) {
  return [body](std::uint32_t /*correlation*/, std::uint32_t graph) {
    if (get_activity_state().cupti_version < 26) return;
    for (const Node& node : body->nodes) node.work(0, graph);
  };
}

}  // namespace
}  // namespace fake

using fake::CallKind;
using fake::invoke_api;
using fake::invoke_plain_api;
using fake::Node;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return fake::begin_capture(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, stream,
                             new CUgraph_st);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                     const CUgraphNode* /*dependencies*/,
                                     const CUgraphEdgeData* /*edges*/, std::size_t /*count*/,
                                     CUstreamCaptureMode /*mode*/) {
  return fake::begin_capture(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, stream, graph);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, [&] {
    *graph = std::exchange(stream->capture, nullptr);
    --fake::get_replay_state().capture_count;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuGraphCreate, [&] { *graph = new CUgraph_st; });
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* /*handle*/, CUgraph /*graph*/,
                                        CUcontext /*context*/, unsigned /*value*/,
                                        unsigned /*flags*/) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuGraphConditionalHandleCreate,
                          [] { fake::has_conditional_node = true; });
}

CUresult cuGraphAddNode(CUgraphNode* /*node*/, CUgraph graph, const CUgraphNode* /*dependencies*/,
                        const CUgraphEdgeData* /*edges*/, std::size_t /*count*/,
                        CUgraphNodeParams* parameters) {
  return invoke_plain_api(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2, [&] {
    thread_local CUgraph body = nullptr;
    body = new CUgraph_st;
    parameters->conditional.phGraph_out = &body;
    graph->nodes.push_back({fake::create_conditional_work(body)});
    fake::notify_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, fake::current_context);
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, std::size_t* /*count*/) {
  *nodes = reinterpret_cast<CUgraphNode>(&graph->nodes.front());
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return invoke_api(CUPTI_DRIVER_TRACE_CBID_cuGraphKernelNodeGetParams_v2, CallKind::query, nullptr,
                    [&](std::uint32_t) {
                      const auto& [work, function, config] = *reinterpret_cast<Node*>(handle);
                      *parameters = {function,        config.gridDimX,  config.gridDimY,
                                     config.gridDimZ, config.blockDimX, config.blockDimY,
                                     config.blockDimZ};
                      return CUDA_SUCCESS;
                    });
}

/// Before CUPTI 13.0, records keep the node's first function and shape.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec graph, CUgraphNode handle,
                                        const CUDA_KERNEL_NODE_PARAMS* updated) {
  const cuGraphExecKernelNodeSetParams_v2_params parameters{graph, handle, updated};
  const auto update_node = [&](std::uint32_t) {
    Node reported = *reinterpret_cast<Node*>(handle);
    if (fake::get_activity_state().cupti_version >= 130000) {
      reported.function = updated->func;
      reported.config = {updated->gridDimX,  updated->gridDimY,  updated->gridDimZ,
                         updated->blockDimX, updated->blockDimY, updated->blockDimZ};
    }
    fake::executable.nodes.front().work =
        fake::create_kernel_work(reported.config, reported.function, updated->kernelParams);
    return CUDA_SUCCESS;
  };
  return invoke_api(CUPTI_DRIVER_TRACE_CBID_cuGraphExecKernelNodeSetParams_v2, CallKind::plain,
                    &parameters, update_node);
}

CUresult cuGraphInstantiate(CUgraphExec* result, CUgraph graph, unsigned long long flags) {
  const cuGraphInstantiateWithFlags_params parameters{result, graph, flags};
  const auto instantiate = [&](std::uint32_t) {
    fake::executable = {graph->nodes, ++fake::last_graph_id};
    *result = reinterpret_cast<CUgraphExec>(&fake::executable);
    fake::notify_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, fake::current_context);
    return CUDA_SUCCESS;
  };
  return invoke_api(CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags, CallKind::plain,
                    &parameters, instantiate);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  const cuGraphLaunch_params parameters{graph, stream};
  const auto run_nodes = [](std::uint32_t correlation, std::uint32_t /*graph*/) {
    for (const Node& node : fake::executable.nodes) node.work(correlation, fake::executable.id);
  };
  return fake::submit_work(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
                           fake::has_conditional_node ? CallKind::plain : CallKind::launch, stream,
                           {run_nodes}, &parameters);
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  const cuGraphExecDestroy_params parameters{graph};
  return invoke_api(CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy, CallKind::plain, &parameters,
                    [](std::uint32_t) { return CUDA_SUCCESS; });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
