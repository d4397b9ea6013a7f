// Executable graphs, and the changes that a program may make to nodes.
#include <utility>

#include "api/node_calls.hpp"
#include "executable.hpp"
#include "kernel_task.hpp"
#include "transfer.hpp"

namespace sluice::sim {
namespace {

std::shared_ptr<Executable> find_executable(Simulator& sim, cudaGraphExec_t handle) {
  return sim.find(sim.executables, address_of(handle), "an executable graph", cudaErrorInvalidValue);
}

std::shared_ptr<Stream> stream_for_graph(Simulator& sim, cudaStream_t handle) {
  auto stream = sim.stream(handle);
  Simulator::forbid_capture(*stream);
  return stream;
}

cudaError_t instantiate(const char* name, cudaGraphExec_t* handle, cudaGraph_t graph_handle,
                        unsigned long long flags, std::optional<cudaStream_t> upload_stream = {}) {
  return call({.name = name, .may_synchronize = true}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, graph_handle);
    if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0)
      sim.unsupported("launching a graph from the device is not simulated; run this on a GPU");
    const bool uploads = (flags & cudaGraphInstantiateFlagUpload) != 0;
    require(handle != nullptr && flags < 2ULL * cudaGraphInstantiateFlagUseNodePriority);
    require(!uploads || upload_stream.has_value());
    require(graph->executable.expired() || !graph->has_memory_nodes(), cudaErrorNotSupported);

    Device& device = sim.current_device();
    const auto executable = std::make_shared<Executable>(*graph, flags, device.index);
    if (uploads) executable->upload(sim, stream_for_graph(sim, upload_stream.value_or(nullptr)));
    require(executable->bytes <= device.free_bytes(), cudaErrorMemoryAllocation);
    device.allocated += executable->bytes;
    graph->executable = executable;
    *handle = pointer_to<cudaGraphExec_t>(sim.add(sim.executables, executable));
  });
}

/// The task that takes the place of `old`. A kernel keeps its attributes, which have calls of their own.
TaskPointer replacement(Simulator& sim, const Graph& graph, const Task& old, const TaskMaker& make) {
  require(old.type != cudaGraphNodeTypeMemAlloc && old.type != cudaGraphNodeTypeMemFree);
  TaskPointer task = make(sim, graph);
  if (task->type != old.type) {
    if (const auto* child = task->as<ChildTask>()) destroy_graph(sim, *child->graph);
    throw Refusal{cudaErrorInvalidValue};
  }
  if (task->as<KernelTask>() == nullptr || old.as<KernelTask>() == nullptr) return task;
  auto kernel = std::make_shared<KernelTask>(*task->as<KernelTask>());
  kernel->copy_attributes(sim, *old.as<KernelTask>());
  return kernel;
}

Step& switchable_step(Simulator& sim, cudaGraphExec_t executable, cudaGraphNode_t node) {
  Step& step = find_executable(sim, executable)->find(find_node(sim, node)->handle);
  const cudaGraphNodeType type = step.task->type;
  require(type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemcpy ||
          type == cudaGraphNodeTypeMemset);
  return step;
}

}  // namespace

cudaError_t add_node(const char* name, const NewNode& node, const TaskMaker& make) {
  return call({name}, [&](Simulator& sim) {
    require(node.handle != nullptr);
    const auto graph = find_graph(sim, node.graph);
    Dependencies dependencies = read_dependencies(sim, *graph, node.after, node.data, node.count);
    *node.handle = add_node(sim, *graph, make(sim, *graph), std::move(dependencies)).handle;
  });
}

cudaError_t set_node(const char* name, cudaGraphNode_t handle, const TaskMaker& make) {
  return call({name}, [&](Simulator& sim) {
    const auto node = find_node(sim, handle);
    const TaskPointer old = std::exchange(node->task, replacement(sim, *node->graph, *node->task, make));
    if (const auto* child = old->as<ChildTask>()) destroy_graph(sim, *child->graph);
  });
}

cudaError_t set_step(const char* name, cudaGraphExec_t handle, cudaGraphNode_t node, const TaskMaker& make) {
  return call({name}, [&](Simulator& sim) {
    const auto executable = find_executable(sim, handle);
    const Graph& graph = *find_node(sim, node)->graph;
    const TaskPointer old = executable->find(node).task;
    const TaskPointer task = replacement(sim, graph, *old, make);
    require(task->can_replace(*old, executable->flags) == cudaGraphExecUpdateSuccess);
    if (const auto* copy = task->as<CopyTask>()) require(copy->to.count() == 1);
    Step& step = executable->find(node);
    if (const auto* child = task->as<ChildTask>()) {
      const std::vector<Step> changed = make_steps(*child->graph);
      destroy_graph(sim, *child->graph);
      require(update_steps(step.children, changed, executable->flags).result == cudaGraphExecUpdateSuccess);
    }
    step.task = task;
  });
}

extern "C" {

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return instantiate(__func__, executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return instantiate(__func__, executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* executable, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* parameters) {
  if (parameters == nullptr) return instantiate(__func__, nullptr, graph, 0);
  const cudaError_t error =
      instantiate(__func__, executable, graph, parameters->flags, parameters->uploadStream);
  parameters->errNode_out = nullptr;
  parameters->result_out = error == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
  return error;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t handle) {
  return call({.name = __func__, .unsafe_in_capture = true, .releases = address_of(handle)},
              [&](Simulator& sim) {
                const auto executable = find_executable(sim, handle);
                sim.device(executable->device).allocated -= executable->bytes;
                sim.executables.remove(address_of(handle));
              });
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t executable, unsigned long long* flags) {
  return call({__func__}, [&](Simulator& sim) {
    output(flags) = find_executable(sim, executable)->flags & ~std::uint64_t{cudaGraphInstantiateFlagUpload};
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return call({__func__}, [&](Simulator& sim) {
    find_executable(sim, executable)->upload(sim, stream_for_graph(sim, stream));
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t handle, cudaStream_t stream_handle) {
  return call({__func__}, [&](Simulator& sim) {
    const auto executable = find_executable(sim, handle);
    const auto stream = stream_for_graph(sim, stream_handle);
    sim.check_outside_capture(*stream, this_thread().call);
    executable->launch(sim, stream);
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t handle, cudaGraph_t graph_handle,
                                cudaGraphExecUpdateResultInfo* info) {
  if (info != nullptr) *info = {cudaGraphExecUpdateError, nullptr, nullptr};
  return call({__func__}, [&](Simulator& sim) {
    require(info != nullptr);
    const auto executable = find_executable(sim, handle);
    const auto graph = find_graph(sim, graph_handle);
    *info = update_steps(executable->steps, make_steps(*graph), executable->flags);
    require(info->result == cudaGraphExecUpdateSuccess, cudaErrorGraphExecUpdateFailure);
    executable->hold_user_objects(*graph);
  });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
  return call({__func__},
              [&](Simulator& sim) { switchable_step(sim, executable, node).enabled = enabled != 0; });
}

cudaError_t cudaGraphNodeGetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned* enabled) {
  return call({__func__}, [&](Simulator& sim) {
    output(enabled) = switchable_step(sim, executable, node).enabled ? 1 : 0;
  });
}

}  // extern "C"
}  // namespace sluice::sim
