// Graphs, which have no nodes. The calls that take a stream are in streams.cpp.

#include <cuda_runtime_api.h>

#include "counters.hpp"

using null_cuda::count;

cudaError_t cudaGraphGetNodes(cudaGraph_t /*graph*/, cudaGraphNode_t* /*nodes*/, std::size_t* size) {
  *size = 0;
  return count<cudaError_t>("cudaGraphGetNodes");
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *executable = reinterpret_cast<cudaGraphExec_t>(graph);
  return count<cudaError_t>("cudaGraphInstantiate");
}

cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/) { return count<cudaError_t>("cudaGraphDestroy"); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t /*executable*/) {
  return count<cudaError_t>("cudaGraphExecDestroy");
}
