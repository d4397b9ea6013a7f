#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "graph.hpp"

namespace sluice::sim {

/// A node of an executable graph.
struct Step {
  cudaGraphNode_t node = nullptr;  ///< The node that it was made from, which may be gone.
  TaskPointer task;
  std::vector<std::size_t> after;  ///< The places of its dependencies, in the order of its edges.
  std::vector<Step> children;      ///< The nodes of a child graph.
  bool is_last = true;             ///< Whether no step depends on it.
  bool enabled = true;
};

/// A copy of a graph's nodes, each after its dependencies. Refuses a graph with a cycle.
std::vector<Step> make_steps(const Graph& graph);

/// Gives `steps` the tasks of `changed`, if CUDA allows all of that, and says what stood in the way if not.
cudaGraphExecUpdateResultInfo update_steps(std::vector<Step>& steps, const std::vector<Step>& changed,
                                           unsigned long long flags);

/// An executable graph. Members that take the simulator throw Refusal.
struct Executable {
  Executable(const Graph& graph, unsigned long long flags, int device);

  /// The step that was made from `node`.
  Step& find(cudaGraphNode_t node);
  /// Holds the user objects of `graph` and its children, in place of those held so far.
  void hold_user_objects(const Graph& graph);
  /// Orders the stream after the earlier launches, and reserves the memory that the next one allocates.
  void upload(Simulator& sim, const std::shared_ptr<Stream>& stream);
  /// Queues the steps, ordered by nothing but their edges, and orders the stream's later work after them.
  void launch(Simulator& sim, const std::shared_ptr<Stream>& stream);

  std::vector<Step> steps;
  unsigned long long flags;
  int device;
  std::uint64_t bytes = 0;  ///< What it takes of its device's memory.

 private:
  std::vector<std::shared_ptr<void>> user_objects_;
  Snapshot latest_launch_;
};

}  // namespace sluice::sim
