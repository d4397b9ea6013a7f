#include "memory_tasks.hpp"

#include <utility>

namespace sluice::sim {

void require_room(Simulator& sim, const Pool& pool, std::uint64_t size) {
  require(size <= pool.limit - pool.used, cudaErrorMemoryAllocation);
  if (pool.on_host) return;
  require(size <= sim.device(pool.device).free_bytes() + pool.reserved - pool.used,
          cudaErrorMemoryAllocation);
  // An empty pool accepts access for a device that is no peer, and fails here instead.
  for (const Device& other : sim.devices) {
    const bool granted = other.index != pool.device && has_bit(pool.access, other.index);
    require(!granted || has_bit(other.peers, pool.device), cudaErrorMemoryAllocation);
  }
}

AllocateTask::AllocateTask(Simulator& sim, const std::shared_ptr<Pool>& pool, std::uint64_t size)
    : Task{cudaGraphNodeTypeMemAlloc}, memory_{sim.memory} {
  require_room(sim, *pool, size);
  allocation =
      sim.allocate(pool->on_host ? Space::host_pool : Space::pool, size, this_thread().call, pool->device);
  allocation->pool = pool;
  pool->take(size);
}

AllocateTask::AllocateTask(Simulator& sim, const Device& device, std::uint64_t size, std::uint32_t access)
    : Task{cudaGraphNodeTypeMemAlloc},
      allocation{
          sim.allocate(Space::pool, size, this_thread().call + std::string{" in a graph"}, device.index)},
      memory_{sim.memory} {
  allocation->pool = device.graph_memory;
  allocation->access = access;
  allocation->released = allocation->kept = true;
  allocation->freed = Label{};
}

AllocateTask::~AllocateTask() {
  if (std::exchange(allocation->kept, false) && allocation->freed) memory_.retire(*allocation);
}

void AllocateTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  if (std::exchange(allocation->released, false)) allocation->pool->take(allocation->size);
  enqueue(sim, stream, Operation::Kind::bookkeeping, [&sim, this](Operation& operation) {
    if (allocation->kept) allocation->freed.reset();
    // As a write, it makes a race of any use that is not ordered after it.
    sim.checker.touch(operation, *allocation, Access::write, {0, allocation->size});
    return Progress::finished;
  });
}

FreeTask::FreeTask(std::shared_ptr<Allocation> allocation)
    : Task{cudaGraphNodeTypeMemFree}, allocation{std::move(allocation)} {}

FreeTask::FreeTask(Simulator& sim, const Graph& graph, const void* pointer)
    : FreeTask{sim.memory.find(address_of(pointer))} {
  require(allocation && allocation->base == address_of(pointer) &&
          allocation->pool == sim.device(allocation->device).graph_memory);
  for (const auto& node : graph.nodes) {
    const auto* other = node->task->as<FreeTask>();
    require(other == nullptr || other->allocation != allocation);
  }
}

void FreeTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  if (allocation->released) return report_destroyed(sim, *stream, "an allocation");
  sim.release(*allocation);
  if (allocation->pool) allocation->pool->freeing += allocation->size;
  enqueue(sim, stream, Operation::Kind::bookkeeping, [&sim, this](Operation& operation) {
    if (allocation->pool) allocation->pool->freeing -= allocation->size;
    sim.checker.free(*allocation, operation.label, operation.clock);
    return Progress::finished;
  });
}

}  // namespace sluice::sim
