// The calls that add, read and change each type of node.
#include "api/node_calls.hpp"
#include "kernel_task.hpp"
#include "memory_tasks.hpp"
#include "transfer.hpp"

namespace sluice::sim {
namespace {

const KernelTask& kernel_of(Simulator& sim, cudaGraphNode_t node) {
  return task_of<KernelTask>(sim, node, cudaGraphNodeTypeKernel);
}

}  // namespace

extern "C" {

cudaError_t cudaGraphAddNode_v2(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                const cudaGraphEdgeData* data, size_t count,
                                cudaGraphNodeParams* parameters) {
  return add_node(__func__, {node, graph, after, count, data}, any_node(parameters));
}

cudaError_t cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  return set_node(__func__, node, any_node(parameters));
}

cudaError_t cudaGraphExecNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                       cudaGraphNodeParams* parameters) {
  return set_step(__func__, executable, node, any_node(parameters));
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                  size_t count) {
  return add_node(__func__, {node, graph, after, count}, empty_node());
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaKernelNodeParams* parameters) {
  return add_node(__func__, {node, graph, after, count}, kernel_node(parameters));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* parameters) {
  return set_node(__func__, node, kernel_node(parameters));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* parameters) {
  return set_step(__func__, executable, node, kernel_node(parameters));
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  return call({__func__}, [&](Simulator& sim) {
    const cudaKernelNodeParams launch = kernel_of(sim, node).parameters();
    // The runtime may know only the kernels that nvcc registered. The driver's getter reads the others.
    require(sim.program.functions.contains(launch.func), cudaErrorInvalidDeviceFunction);
    output(parameters) = launch;
  });
}

cudaError_t cudaGraphKernelNodeGetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
                                            cudaLaunchAttributeValue* value) {
  return call({__func__}, [&](Simulator& sim) { output(value) = kernel_of(sim, node).attribute(sim, id); });
}

cudaError_t cudaGraphKernelNodeSetAttribute(cudaGraphNode_t node, cudaLaunchAttributeID id,
                                            const cudaLaunchAttributeValue* value) {
  return call({__func__}, [&](Simulator& sim) {
    const auto task = std::make_shared<KernelTask>(kernel_of(sim, node));
    task->set_attribute(sim, id, input(value));
    find_node(sim, node)->task = task;
  });
}

cudaError_t cudaGraphKernelNodeCopyAttributes(cudaGraphNode_t to, cudaGraphNode_t from) {
  return call({__func__}, [&](Simulator& sim) {
    const auto task = std::make_shared<KernelTask>(kernel_of(sim, to));
    task->copy_attributes(sim, kernel_of(sim, from));
    find_node(sim, to)->task = task;
  });
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaMemcpy3DParms* parameters) {
  return add_node(__func__, {node, graph, after, count}, copy_node(parameters));
}

cudaError_t cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms* parameters) {
  return set_node(__func__, node, copy_node(parameters));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemcpy3DParms* parameters) {
  return set_step(__func__, executable, node, copy_node(parameters));
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     size_t count, void* to, const void* from, size_t size,
                                     cudaMemcpyKind kind) {
  return add_node(__func__, {node, graph, after, count}, copy_node(to, from, size, kind));
}

cudaError_t cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* to, const void* from, size_t size,
                                           cudaMemcpyKind kind) {
  return set_node(__func__, node, copy_node(to, from, size, kind));
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void* to,
                                               const void* from, size_t size, cudaMemcpyKind kind) {
  return set_step(__func__, executable, node, copy_node(to, from, size, kind));
}

cudaError_t cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                           const cudaGraphNode_t* after, size_t count, const void* symbol,
                                           const void* from, size_t size, size_t offset,
                                           cudaMemcpyKind kind) {
  return add_node(__func__, {node, graph, after, count}, to_symbol_node(symbol, from, size, offset, kind));
}

cudaError_t cudaGraphMemcpyNodeSetParamsToSymbol(cudaGraphNode_t node, const void* symbol, const void* from,
                                                 size_t size, size_t offset, cudaMemcpyKind kind) {
  return set_node(__func__, node, to_symbol_node(symbol, from, size, offset, kind));
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsToSymbol(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                     const void* symbol, const void* from, size_t size,
                                                     size_t offset, cudaMemcpyKind kind) {
  return set_step(__func__, executable, node, to_symbol_node(symbol, from, size, offset, kind));
}

cudaError_t cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                             const cudaGraphNode_t* after, size_t count, void* to,
                                             const void* symbol, size_t size, size_t offset,
                                             cudaMemcpyKind kind) {
  return add_node(__func__, {node, graph, after, count}, from_symbol_node(to, symbol, size, offset, kind));
}

cudaError_t cudaGraphMemcpyNodeSetParamsFromSymbol(cudaGraphNode_t node, void* to, const void* symbol,
                                                   size_t size, size_t offset, cudaMemcpyKind kind) {
  return set_node(__func__, node, from_symbol_node(to, symbol, size, offset, kind));
}

cudaError_t cudaGraphExecMemcpyNodeSetParamsFromSymbol(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                       void* to, const void* symbol, size_t size,
                                                       size_t offset, cudaMemcpyKind kind) {
  return set_step(__func__, executable, node, from_symbol_node(to, symbol, size, offset, kind));
}

cudaError_t cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  return call({__func__}, [&](Simulator& sim) {
    output(parameters) = task_of<CopyTask>(sim, node, cudaGraphNodeTypeMemcpy).parameters;
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                   size_t count, const cudaMemsetParams* parameters) {
  return add_node(__func__, {node, graph, after, count}, fill_node(parameters));
}

cudaError_t cudaGraphMemsetNodeSetParams(cudaGraphNode_t node, const cudaMemsetParams* parameters) {
  return set_node(__func__, node, fill_node(parameters));
}

cudaError_t cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaMemsetParams* parameters) {
  return set_step(__func__, executable, node, fill_node(parameters));
}

cudaError_t cudaGraphMemsetNodeGetParams(cudaGraphNode_t node, cudaMemsetParams* parameters) {
  return call({__func__}, [&](Simulator& sim) {
    const auto& fill = task_of<FillTask>(sim, node, cudaGraphNodeTypeMemset);
    const Rows& to = fill.to;
    output(parameters) = {pointer_to(to.address),       to.pitch,  fill.value, fill.element_size,
                          to.width / fill.element_size, to.count()};
  });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                 size_t count, const cudaHostNodeParams* parameters) {
  return add_node(__func__, {node, graph, after, count}, host_node(parameters));
}

cudaError_t cudaGraphHostNodeSetParams(cudaGraphNode_t node, const cudaHostNodeParams* parameters) {
  return set_node(__func__, node, host_node(parameters));
}

cudaError_t cudaGraphExecHostNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                           const cudaHostNodeParams* parameters) {
  return set_step(__func__, executable, node, host_node(parameters));
}

cudaError_t cudaGraphHostNodeGetParams(cudaGraphNode_t node, cudaHostNodeParams* parameters) {
  return call({__func__}, [&](Simulator& sim) {
    output(parameters) = task_of<HostTask>(sim, node, cudaGraphNodeTypeHost).parameters;
  });
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                       size_t count, cudaGraph_t child) {
  return add_node(__func__, {node, graph, after, count}, child_node(child));
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaGraph_t child) {
  return set_step(__func__, executable, node, child_node(child));
}

cudaError_t cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t* child) {
  return call({__func__}, [&](Simulator& sim) {
    output(child) = task_of<ChildTask>(sim, node, cudaGraphNodeTypeGraph).graph->handle;
  });
}

cudaError_t cudaGraphAddEventRecordNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                        const cudaGraphNode_t* after, size_t count, cudaEvent_t event) {
  return add_node(__func__, {node, graph, after, count}, record_node(event));
}

cudaError_t cudaGraphEventRecordNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  return set_node(__func__, node, record_node(event));
}

cudaError_t cudaGraphExecEventRecordNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                                 cudaEvent_t event) {
  return set_step(__func__, executable, node, record_node(event));
}

cudaError_t cudaGraphEventRecordNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return call({__func__}, [&](Simulator& sim) {
    output(event) = task_of<EventTask>(sim, node, cudaGraphNodeTypeEventRecord).handle;
  });
}

cudaError_t cudaGraphAddEventWaitNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                      size_t count, cudaEvent_t event) {
  return add_node(__func__, {node, graph, after, count}, wait_node(event));
}

cudaError_t cudaGraphEventWaitNodeSetEvent(cudaGraphNode_t node, cudaEvent_t event) {
  return set_node(__func__, node, wait_node(event));
}

cudaError_t cudaGraphExecEventWaitNodeSetEvent(cudaGraphExec_t executable, cudaGraphNode_t node,
                                               cudaEvent_t event) {
  return set_step(__func__, executable, node, wait_node(event));
}

cudaError_t cudaGraphEventWaitNodeGetEvent(cudaGraphNode_t node, cudaEvent_t* event) {
  return call({__func__}, [&](Simulator& sim) {
    output(event) = task_of<EventTask>(sim, node, cudaGraphNodeTypeWaitEvent).handle;
  });
}

cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     size_t count, cudaMemAllocNodeParams* parameters) {
  return add_node(__func__, {node, graph, after, count}, allocation_node(parameters));
}

cudaError_t cudaGraphMemAllocNodeGetParams(cudaGraphNode_t node, cudaMemAllocNodeParams* parameters) {
  return call({__func__}, [&](Simulator& sim) {
    const Allocation& allocation = *task_of<AllocateTask>(sim, node, cudaGraphNodeTypeMemAlloc).allocation;
    output(parameters) = {};
    parameters->poolProps.allocType = cudaMemAllocationTypePinned;
    parameters->poolProps.location = {cudaMemLocationTypeDevice, allocation.device};
    parameters->bytesize = allocation.size;
    parameters->dptr = pointer_to(allocation.base);
  });
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                    size_t count, void* pointer) {
  return add_node(__func__, {node, graph, after, count}, free_node(pointer));
}

cudaError_t cudaGraphMemFreeNodeGetParams(cudaGraphNode_t node, void* pointer) {
  return call({__func__}, [&](Simulator& sim) {
    output(static_cast<void**>(pointer)) =
        pointer_to(task_of<FreeTask>(sim, node, cudaGraphNodeTypeMemFree).allocation->base);
  });
}

}  // extern "C"
}  // namespace sluice::sim
