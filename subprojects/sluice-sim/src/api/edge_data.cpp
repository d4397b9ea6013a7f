// The calls that have one name in CUDA 12 and 13, but take edge data only in 13.
#include "api/edge_data.hpp"

#include <dlfcn.h>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

/// Calls `function`, unless the program was built with the other CUDA and so has passed other arguments.
template <class... Parameters>
cudaError_t relay(const char* name, cudaError_t (*function)(Parameters...),
                  std::type_identity_t<Parameters>... arguments) {
  const auto loaded = [](const char* library) { return dlopen(library, RTLD_LAZY | RTLD_NOLOAD) != nullptr; };
  constexpr bool is_13 = CUDART_VERSION >= 13000;
  if (loaded(is_13 ? "libcudart.so.13" : "libcudart.so.12") ||
      !loaded(is_13 ? "libcudart.so.12" : "libcudart.so.13")) {
    return function(arguments...);
  }
  return call({name}, [&](Simulator& sim) {
    sim.unsupported(name + std::string{" differs between CUDA 12 and 13; build the simulator with the "
                                       "program's toolkit"});
  });
}

}  // namespace

#if CUDART_VERSION >= 13000
#define EDGE_DATA(type) type edge_data,
#else
#define EDGE_DATA(type)
constexpr std::nullptr_t edge_data = nullptr;
#endif

extern "C" {

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to,
                                     EDGE_DATA(const cudaGraphEdgeData*) size_t count) {
  return relay(__func__, cudaGraphAddDependencies_v2, graph, from, to, edge_data, count);
}

cudaError_t cudaGraphRemoveDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to,
                                        EDGE_DATA(const cudaGraphEdgeData*) size_t count) {
  return relay(__func__, cudaGraphRemoveDependencies_v2, graph, from, to, edge_data, count);
}

cudaError_t cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                             EDGE_DATA(const cudaGraphEdgeData*) size_t count,
                             cudaGraphNodeParams* parameters) {
  return relay(__func__, cudaGraphAddNode_v2, node, graph, after, edge_data, count, parameters);
}

cudaError_t cudaGraphGetEdges(cudaGraph_t graph, cudaGraphNode_t* from, cudaGraphNode_t* to,
                              EDGE_DATA(cudaGraphEdgeData*) size_t* count) {
  return relay(__func__, cudaGraphGetEdges_v2, graph, from, to, edge_data, count);
}

cudaError_t cudaGraphNodeGetDependencies(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                         EDGE_DATA(cudaGraphEdgeData*) size_t* count) {
  return relay(__func__, cudaGraphNodeGetDependencies_v2, node, nodes, edge_data, count);
}

cudaError_t cudaGraphNodeGetDependentNodes(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                           EDGE_DATA(cudaGraphEdgeData*) size_t* count) {
  return relay(__func__, cudaGraphNodeGetDependentNodes_v2, node, nodes, edge_data, count);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                EDGE_DATA(const cudaGraphEdgeData*) size_t count,
                                                unsigned flags) {
  return relay(__func__, cudaStreamUpdateCaptureDependencies_v2, stream, nodes, edge_data, count, flags);
}

// CUDA 12 calls this one only with a suffix.
#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** nodes, const cudaGraphEdgeData** edge_data,
                                     size_t* count) {
  return cudaStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, edge_data, count);
}
#endif

}  // extern "C"
}  // namespace sluice::sim
