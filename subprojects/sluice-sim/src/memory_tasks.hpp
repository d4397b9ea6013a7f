#pragma once

#include <memory>

#include "graph.hpp"
#include "simulator.hpp"

namespace sluice::sim {

/// A stream-ordered allocation. One in a graph keeps its address, and each launch allocates it anew.
struct AllocateTask final : Task {
  /// From a pool, at once. Throws Refusal.
  AllocateTask(Simulator& sim, const std::shared_ptr<Pool>& pool, std::uint64_t size);
  /// For a graph. `access` has a bit for each device that may use the memory. Throws Refusal.
  AllocateTask(Simulator& sim, const Device& device, std::uint64_t size, std::uint32_t access);
  AllocateTask(const AllocateTask&) = delete;
  AllocateTask& operator=(const AllocateTask&) = delete;
  ~AllocateTask() override;

  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;

  std::shared_ptr<Allocation> allocation;

 private:
  AddressSpace& memory_;
};

/// A stream-ordered free.
struct FreeTask final : Task {
  explicit FreeTask(std::shared_ptr<Allocation> allocation);
  /// For a node of `graph`. Refuses memory that no graph allocates, or that `graph` already frees.
  FreeTask(Simulator& sim, const Graph& graph, const void* pointer);

  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;

  std::shared_ptr<Allocation> allocation;
};

/// Refuses unless the pool can hand out `size` more bytes.
void require_room(Simulator& sim, const Pool& pool, std::uint64_t size);

}  // namespace sluice::sim
