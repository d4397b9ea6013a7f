#include "graph.hpp"

#include <algorithm>
#include <utility>

#include "simulator.hpp"

namespace sluice::sim {

bool Dependencies::add(cudaGraphNode_t node, cudaGraphEdgeData edge) {
  if (std::ranges::find(nodes, node) != nodes.end()) return false;
  nodes.push_back(node);
  data.push_back(edge);
  return true;
}

void Dependencies::add(const Dependencies& others) {
  for (std::size_t i = 0; i < others.nodes.size(); ++i) add(others.nodes[i], others.data[i]);
}

bool Dependencies::remove(cudaGraphNode_t node) {
  const auto found = std::ranges::find(nodes, node);
  if (found == nodes.end()) return false;
  data.erase(data.begin() + (found - nodes.begin()));
  nodes.erase(found);
  return true;
}

bool Dependencies::has_data() const {
  return std::ranges::any_of(data, [](const cudaGraphEdgeData& edge) {
    return edge.from_port != 0 || edge.to_port != 0 || edge.type != 0;
  });
}

bool Graph::has_memory_nodes() const {
  return std::ranges::any_of(nodes, [](const std::shared_ptr<Node>& node) {
    if (const auto* child = node->task->as<ChildTask>()) return child->graph->has_memory_nodes();
    return node->task->type == cudaGraphNodeTypeMemAlloc || node->task->type == cudaGraphNodeTypeMemFree;
  });
}

ChildTask::ChildTask(Simulator& sim, std::shared_ptr<Graph> graph)
    : Task{cudaGraphNodeTypeGraph}, graph{std::move(graph)} {
  this->graph->is_child = true;
  sim.uncounted.insert(address_of(this->graph->handle));
}

bool Capture::uses(int device) const {
  return std::ranges::any_of(streams, [&](const auto& stream) { return stream->device == device; });
}

std::shared_ptr<Graph> find_graph(Simulator& sim, cudaGraph_t handle) {
  return sim.find(sim.graphs, address_of(handle), "a graph", cudaErrorInvalidValue);
}

std::shared_ptr<Node> find_node(Simulator& sim, cudaGraphNode_t handle) {
  return sim.find(sim.nodes, address_of(handle), "a graph's node", cudaErrorInvalidValue);
}

std::shared_ptr<Graph> make_graph(Simulator& sim) {
  auto graph = std::make_shared<Graph>();
  graph->handle = pointer_to<cudaGraph_t>(sim.add(sim.graphs, graph));
  return graph;
}

std::shared_ptr<Graph> clone_graph(Simulator& sim, const Graph& original) {
  require(!original.has_memory_nodes(), cudaErrorNotSupported);
  auto clone = make_graph(sim);
  clone->user_objects = original.user_objects;
  std::map<cudaGraphNode_t, cudaGraphNode_t> twins;
  for (const auto& node : original.nodes) {
    TaskPointer task = node->task;
    if (const auto* child = task->as<ChildTask>())
      task = std::make_shared<ChildTask>(sim, clone_graph(sim, *child->graph));
    Node& twin = add_node(sim, *clone, task, node->dependencies);
    twin.cloned_from = node->handle;
    twins[node->handle] = twin.handle;
  }
  for (const auto& node : clone->nodes) {
    for (cudaGraphNode_t& dependency : node->dependencies.nodes) dependency = twins[dependency];
  }
  return clone;
}

void destroy_graph(Simulator& sim, Graph& graph) {
  for (const auto& node : std::exchange(graph.nodes, {})) destroy_node(sim, *node);
  graph.user_objects.clear();
  sim.graphs.remove(address_of(graph.handle));
}

Dependencies read_dependencies(Simulator& sim, const Graph& graph, const cudaGraphNode_t* nodes,
                               const cudaGraphEdgeData* data, std::size_t count) {
  require(nodes != nullptr || count == 0);
  Dependencies dependencies;
  for (std::size_t i = 0; i < count; ++i) {
    require(find_node(sim, nodes[i])->graph == &graph);
    require(dependencies.add(nodes[i], data != nullptr ? data[i] : cudaGraphEdgeData{}));
  }
  return dependencies;
}

Node& add_node(Simulator& sim, Graph& graph, TaskPointer task, Dependencies dependencies) {
  const auto node = std::make_shared<Node>(Node{nullptr, &graph, std::move(task), std::move(dependencies)});
  node->handle = pointer_to<cudaGraphNode_t>(sim.nodes.add(node, false));
  return *graph.nodes.emplace_back(node);
}

void destroy_node(Simulator& sim, const Node& node) {
  if (const auto* child = node.task->as<ChildTask>()) destroy_graph(sim, *child->graph);
  sim.nodes.remove(address_of(node.handle));
}

void end_capture(Simulator& sim, Capture& capture) {
  const auto graph = std::exchange(capture.graph, nullptr);
  graph->in_capture = false;
  if (capture.owns_graph) destroy_graph(sim, *graph);
  for (const auto& stream : std::exchange(capture.streams, {})) {
    stream->capture = nullptr;
    stream->last_nodes = {};
  }
  std::erase_if(sim.captures, [&](const auto& other) { return other.get() == &capture; });
}

}  // namespace sluice::sim
