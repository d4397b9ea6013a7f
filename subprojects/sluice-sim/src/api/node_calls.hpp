// What the calls that add a node, change it, or change it in an executable graph have in common.
#pragma once

#include <functional>

#include "api/call.hpp"
#include "graph.hpp"

namespace sluice::sim {

/// Makes the task that a call's arguments describe, for a node of `graph`. Throws Refusal.
using TaskMaker = std::function<TaskPointer(Simulator& sim, const Graph& graph)>;

TaskMaker kernel_node(const cudaKernelNodeParams* parameters);
TaskMaker copy_node(const cudaMemcpy3DParms* parameters);
TaskMaker copy_node(void* to, const void* from, size_t size, cudaMemcpyKind kind);
TaskMaker to_symbol_node(const void* symbol, const void* from, size_t size, size_t offset,
                         cudaMemcpyKind kind);
TaskMaker from_symbol_node(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind);
TaskMaker fill_node(const cudaMemsetParams* parameters);
TaskMaker host_node(const cudaHostNodeParams* parameters);
TaskMaker child_node(cudaGraph_t child);
TaskMaker record_node(cudaEvent_t event);
TaskMaker wait_node(cudaEvent_t event);
TaskMaker empty_node();
TaskMaker free_node(void* pointer);
TaskMaker any_node(cudaGraphNodeParams* parameters);
TaskMaker allocation_node(cudaMemAllocNodeParams* parameters);

/// Where a new node goes.
struct NewNode {
  cudaGraphNode_t* handle;
  cudaGraph_t graph;
  const cudaGraphNode_t* after;
  size_t count;
  const cudaGraphEdgeData* data = nullptr;
};

// Each of these is the whole of a call.
cudaError_t add_node(const char* name, const NewNode& node, const TaskMaker& make);
cudaError_t set_node(const char* name, cudaGraphNode_t node, const TaskMaker& make);
cudaError_t set_step(const char* name, cudaGraphExec_t executable, cudaGraphNode_t node,
                     const TaskMaker& make);

/// The task of a node. Refuses a node of another type, and one whose parameters are a library's secret.
template <class T>
const T& task_of(Simulator& sim, cudaGraphNode_t node, cudaGraphNodeType type) {
  const Task& task = *find_node(sim, node)->task;
  require(task.type == type);
  const T* typed = task.as<T>();
  if (typed == nullptr) throw Refusal{cudaErrorInvalidDeviceFunction};
  return *typed;
}

}  // namespace sluice::sim
