#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <pthread.h>

#include "task.hpp"

namespace sluice::sim {

struct Executable;
struct Graph;

/// References to a user object, whose destructor is queued when the last copy of `token` goes.
struct References {
  std::shared_ptr<void> token;
  std::uint64_t count = 0;
};

struct UserObject {
  std::weak_ptr<void> token;
  References held;  ///< By the program itself.
};

struct Node {
  cudaGraphNode_t handle = nullptr;  ///< Later nodes have higher handles.
  Graph* graph = nullptr;
  TaskPointer task;
  Dependencies dependencies;
  cudaGraphNode_t cloned_from = nullptr;
};

struct Graph {
  cudaGraph_t handle = nullptr;
  std::vector<std::shared_ptr<Node>> nodes;  ///< Oldest first.
  std::map<cudaUserObject_t, References> user_objects;
  std::weak_ptr<Executable> executable;  ///< The latest.
  bool is_child = false;
  bool in_capture = false;

  /// Whether it or a child allocates or frees.
  [[nodiscard]] bool has_memory_nodes() const;
};

/// A graph inside another. An executable graph holds a copy of the child's nodes, and queues those.
struct ChildTask final : Task {
  /// Takes over `graph`, whose handle stays valid until the node is destroyed.
  ChildTask(Simulator& sim, std::shared_ptr<Graph> graph);

  std::shared_ptr<Graph> graph;
};

/// A capture, from its beginning for as long as an event that it recorded remembers it.
struct Capture {
  std::uint64_t id = 0;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  pthread_t thread{};
  cudaStream_t origin = nullptr;                 ///< As the program named it.
  std::vector<std::shared_ptr<Stream>> streams;  ///< The origin, then those that joined. Empty once ended.
  std::shared_ptr<Graph> graph;
  bool owns_graph = false;
  bool invalidated = false;
  Dependencies abandoned;  ///< Nodes that the program has dropped from a stream, which need not join.

  [[nodiscard]] bool on_this_thread() const { return pthread_equal(thread, pthread_self()) != 0; }
  [[nodiscard]] bool uses(int device) const;
};

// All of these throw Refusal.
std::shared_ptr<Graph> find_graph(Simulator& sim, cudaGraph_t handle);
std::shared_ptr<Node> find_node(Simulator& sim, cudaGraphNode_t handle);
std::shared_ptr<Graph> make_graph(Simulator& sim);
std::shared_ptr<Graph> clone_graph(Simulator& sim, const Graph& original);
void destroy_graph(Simulator& sim, Graph& graph);

/// Reads a list of the program's, and refuses a repeated node or one of another graph. `data` may be null.
Dependencies read_dependencies(Simulator& sim, const Graph& graph, const cudaGraphNode_t* nodes,
                               const cudaGraphEdgeData* data, std::size_t count);
Node& add_node(Simulator& sim, Graph& graph, TaskPointer task, Dependencies dependencies);
/// Ends the handles of a node and of its child graph. The node's graph must forget it too.
void destroy_node(Simulator& sim, const Node& node);

/// Releases the capture's streams, and destroys its graph if it still owns that.
void end_capture(Simulator& sim, Capture& capture);

}  // namespace sluice::sim
