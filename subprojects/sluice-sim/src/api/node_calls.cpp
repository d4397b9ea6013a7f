#include "api/node_calls.hpp"

#include "kernel_task.hpp"
#include "memory_tasks.hpp"
#include "transfer.hpp"

namespace sluice::sim {
namespace {

Label this_call(Simulator& sim) { return sim.ordering.host_label(this_thread().call); }

/// Takes either version of the structure.
template <class Parameters>
TaskPointer make_allocation(Simulator& sim, Parameters& wanted) {
  require(wanted.bytesize != 0 && wanted.poolProps.location.type == cudaMemLocationTypeDevice);
  require(wanted.accessDescs != nullptr || wanted.accessDescCount == 0);
  const Device& device = sim.device(wanted.poolProps.location.id);
  std::uint32_t access = 0;
  for (size_t i = 0; i < wanted.accessDescCount; ++i) {
    const Device& user = sim.device(wanted.accessDescs[i].location.id);
    require(&user == &device || has_bit(user.peers, device.index), cudaErrorInvalidDevice);
    access |= 1U << user.index;
  }
  auto task = std::make_shared<AllocateTask>(sim, device, wanted.bytesize, access);
  wanted.dptr = pointer_to(task->allocation->base);
  return task;
}

TaskPointer make_any(Simulator& sim, const Graph& graph, cudaGraphNodeParams& any) {
  switch (any.type) {
    case cudaGraphNodeTypeKernel: {
      const auto& [function, grid, block, shared_bytes, arguments, extra] = any.kernel;
      return std::make_shared<KernelTask>(
          sim, cudaKernelNodeParams{function, grid, block, shared_bytes, arguments, extra});
    }
    case cudaGraphNodeTypeMemcpy:
      return copy_node(&any.memcpy.copyParams)(sim, graph);
    case cudaGraphNodeTypeMemset: {
      const auto& given = any.memset;
      const cudaMemsetParams fill{given.dst,         given.pitch, given.value,
                                  given.elementSize, given.width, given.height};
      return fill_node(&fill)(sim, graph);
    }
    case cudaGraphNodeTypeHost:
      return std::make_shared<HostTask>(cudaHostNodeParams{any.host.fn, any.host.userData});
    case cudaGraphNodeTypeGraph:
#if CUDART_VERSION >= 13000
      if (any.graph.ownership == cudaGraphChildGraphOwnershipMove) {
        const auto child = find_graph(sim, any.graph.graph);
        require(!child->is_child && !child->in_capture && !graph.is_child && child.get() != &graph);
        return std::make_shared<ChildTask>(sim, child);
      }
#endif
      return child_node(any.graph.graph)(sim, graph);
    case cudaGraphNodeTypeEmpty:
      return empty_node()(sim, graph);
    case cudaGraphNodeTypeWaitEvent:
      return wait_node(any.eventWait.event)(sim, graph);
    case cudaGraphNodeTypeEventRecord:
      return record_node(any.eventRecord.event)(sim, graph);
    case cudaGraphNodeTypeMemAlloc:
      return make_allocation(sim, any.alloc);
    case cudaGraphNodeTypeMemFree:
      return free_node(any.free.dptr)(sim, graph);
    default:
      sim.unsupported("conditional and semaphore nodes are not simulated; run this on a GPU");
  }
}

}  // namespace

TaskMaker kernel_node(const cudaKernelNodeParams* parameters) {
  return [=](Simulator& sim, const Graph&) { return std::make_shared<KernelTask>(sim, input(parameters)); };
}

TaskMaker copy_node(const cudaMemcpy3DParms* parameters) {
  return [=](Simulator& sim, const Graph&) {
    return std::make_shared<CopyTask>(sim, input(parameters), this_call(sim));
  };
}

TaskMaker copy_node(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return [=](Simulator& sim, const Graph&) {
    return std::make_shared<CopyTask>(sim, linear_copy(to, from, size, kind), this_call(sim));
  };
}

TaskMaker to_symbol_node(const void* symbol, const void* from, size_t size, size_t offset,
                         cudaMemcpyKind kind) {
  return [=](Simulator& sim, const Graph& graph) {
    return copy_node(symbol_bytes(sim, symbol, size, offset), from, size, kind)(sim, graph);
  };
}

TaskMaker from_symbol_node(void* to, const void* symbol, size_t size, size_t offset, cudaMemcpyKind kind) {
  return [=](Simulator& sim, const Graph& graph) {
    return copy_node(to, symbol_bytes(sim, symbol, size, offset), size, kind)(sim, graph);
  };
}

TaskMaker fill_node(const cudaMemsetParams* parameters) {
  return [=](Simulator& sim, const Graph&) {
    const cudaMemsetParams& fill = input(parameters);
    require(fill.width <= SIZE_MAX / sizeof(unsigned));
    const size_t width = fill.width * fill.elementSize;
    const Rows rows = rows_of({fill.dst, fill.pitch, width, fill.height}, {}, {width, fill.height, 1});
    return std::make_shared<FillTask>(sim, rows, fill.value, fill.elementSize, this_call(sim));
  };
}

TaskMaker host_node(const cudaHostNodeParams* parameters) {
  return [=](Simulator&, const Graph&) { return std::make_shared<HostTask>(input(parameters)); };
}

TaskMaker child_node(cudaGraph_t child) {
  return [=](Simulator& sim, const Graph&) {
    return std::make_shared<ChildTask>(sim, clone_graph(sim, *find_graph(sim, child)));
  };
}

TaskMaker record_node(cudaEvent_t event) {
  return [=](Simulator& sim, const Graph&) {
    return std::make_shared<EventTask>(sim, cudaGraphNodeTypeEventRecord, event);
  };
}

TaskMaker wait_node(cudaEvent_t event) {
  return [=](Simulator& sim, const Graph&) {
    return std::make_shared<EventTask>(sim, cudaGraphNodeTypeWaitEvent, event);
  };
}

TaskMaker empty_node() {
  return [](Simulator&, const Graph&) { return std::make_shared<Task>(); };
}

TaskMaker allocation_node(cudaMemAllocNodeParams* parameters) {
  return [=](Simulator& sim, const Graph&) { return make_allocation(sim, output(parameters)); };
}

TaskMaker free_node(void* pointer) {
  return [=](Simulator& sim, const Graph& graph) { return std::make_shared<FreeTask>(sim, graph, pointer); };
}

TaskMaker any_node(cudaGraphNodeParams* parameters) {
  return [=](Simulator& sim, const Graph& graph) { return make_any(sim, graph, output(parameters)); };
}

}  // namespace sluice::sim
