// A graph as a whole: its nodes, edges, clones and user objects.
#include "graph.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <utility>

#include <fmt/format.h>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

/// Fills an array of the program's that has `capacity` places, if there is one.
template <class T>
void fill_list(T* list, std::size_t capacity, const std::vector<T>& items) {
  for (std::size_t i = 0; list != nullptr && i < capacity; ++i) list[i] = i < items.size() ? items[i] : T{};
}

/// Answers a query for nodes. Without an array, it gives only their number.
void list_nodes(const Dependencies& found, cudaGraphNode_t* nodes, cudaGraphEdgeData* data, size_t* count) {
  require(count != nullptr && (nodes != nullptr || data == nullptr));
  require(nodes == nullptr || data != nullptr || !found.has_data(), cudaErrorLossyQuery);
  fill_list(nodes, *count, found.nodes);
  fill_list(data, *count, found.data);
  *count = nodes != nullptr ? std::min(*count, found.nodes.size()) : found.nodes.size();
}

// Newest first, since CUDA promises no order.
cudaError_t list_graph(const char* name, cudaGraph_t handle, bool only_roots, cudaGraphNode_t* nodes,
                       size_t* count) {
  return call({name}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    Dependencies found;
    for (const auto& node : graph->nodes) {
      if (!only_roots || node->dependencies.nodes.empty()) found.nodes.push_back(node->handle);
    }
    std::ranges::reverse(found.nodes);
    list_nodes(found, nodes, nullptr, count);
  });
}

void require_removable(const Graph& graph) {
  require(!graph.in_capture, cudaErrorIllegalState);
  require(!graph.has_memory_nodes(), cudaErrorNotSupported);
}

cudaError_t change_edges(const char* name, cudaGraph_t handle, const cudaGraphNode_t* from,
                         const cudaGraphNode_t* to, const cudaGraphEdgeData* data, size_t count, bool add) {
  return call({name}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    require(count == 0 || (from != nullptr && to != nullptr));
    require(add || !graph->has_memory_nodes(), cudaErrorNotSupported);
    for (size_t i = 0; i < count; ++i) {
      const auto node = find_node(sim, to[i]);
      require(from[i] != to[i] && node->graph == graph.get() &&
              find_node(sim, from[i])->graph == graph.get());
      require(add ? node->dependencies.add(from[i], data != nullptr ? data[i] : cudaGraphEdgeData{})
                  : node->dependencies.remove(from[i]));
    }
  });
}

std::shared_ptr<UserObject> find_user_object(Simulator& sim, cudaUserObject_t handle, unsigned count) {
  require(count != 0 && count <= INT_MAX);
  return sim.find(sim.user_objects, address_of(handle), "a user object", cudaErrorInvalidValue);
}

void retain(References& references, const UserObject& object, unsigned count) {
  references = {object.token.lock(), references.count + count};
}

void release(References& references, unsigned count) {
  require(count <= references.count);
  references.count -= count;
  if (references.count == 0) references.token = nullptr;
}

}  // namespace

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    require(graph != nullptr && flags == 0);
    *graph = make_graph(sim)->handle;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t handle) {
  return call({.name = __func__, .releases = address_of(handle)}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    require(!graph->in_capture, cudaErrorIllegalState);
    require(!graph->is_child);
    destroy_graph(sim, *graph);
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t original) {
  return call({__func__}, [&](Simulator& sim) {
    require(clone != nullptr);
    *clone = clone_graph(sim, *find_graph(sim, original))->handle;
  });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* twin, cudaGraphNode_t original, cudaGraph_t clone) {
  return call({__func__}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, clone);
    const auto found = std::ranges::find(graph->nodes, find_node(sim, original)->handle, &Node::cloned_from);
    require(found != graph->nodes.end());
    output(twin) = (*found)->handle;
  });
}

cudaError_t cudaGraphDestroyNode(cudaGraphNode_t handle) {
  return call({__func__}, [&](Simulator& sim) {
    const auto node = find_node(sim, handle);
    require_removable(*node->graph);
    std::erase(node->graph->nodes, node);
    for (const auto& other : node->graph->nodes) other->dependencies.remove(handle);
    destroy_node(sim, *node);
  });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return call({__func__}, [&](Simulator& sim) { output(type) = find_node(sim, node)->task->type; });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return list_graph(__func__, graph, false, nodes, count);
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  return list_graph(__func__, graph, true, nodes, count);
}

cudaError_t cudaGraphGetEdges_v2(cudaGraph_t handle, cudaGraphNode_t* from, cudaGraphNode_t* to,
                                 cudaGraphEdgeData* data, size_t* count) {
  return call({__func__}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    require((from == nullptr) == (to == nullptr));
    Dependencies sources;
    std::vector<cudaGraphNode_t> targets;
    for (const auto& node : graph->nodes) {
      const Dependencies& edges = node->dependencies;
      sources.nodes.insert(sources.nodes.end(), edges.nodes.begin(), edges.nodes.end());
      sources.data.insert(sources.data.end(), edges.data.begin(), edges.data.end());
      targets.resize(sources.nodes.size(), node->handle);
    }
    fill_list(to, output(count), targets);
    list_nodes(sources, from, data, count);
  });
}

cudaError_t cudaGraphNodeGetDependencies_v2(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                            cudaGraphEdgeData* data, size_t* count) {
  return call({__func__},
              [&](Simulator& sim) { list_nodes(find_node(sim, node)->dependencies, nodes, data, count); });
}

cudaError_t cudaGraphNodeGetDependentNodes_v2(cudaGraphNode_t node, cudaGraphNode_t* nodes,
                                              cudaGraphEdgeData* data, size_t* count) {
  return call({__func__}, [&](Simulator& sim) {
    const Graph& graph = *find_node(sim, node)->graph;
    Dependencies found;
    for (const auto& other : graph.nodes) {
      const Dependencies& edges = other->dependencies;
      for (std::size_t i = 0; i < edges.nodes.size(); ++i) {
        if (edges.nodes[i] == node) found.add(other->handle, edges.data[i]);
      }
    }
    list_nodes(found, nodes, data, count);
  });
}

cudaError_t cudaGraphAddDependencies_v2(cudaGraph_t graph, const cudaGraphNode_t* from,
                                        const cudaGraphNode_t* to, const cudaGraphEdgeData* data,
                                        size_t count) {
  return change_edges(__func__, graph, from, to, data, count, true);
}

cudaError_t cudaGraphRemoveDependencies_v2(cudaGraph_t graph, const cudaGraphNode_t* from,
                                           const cudaGraphNode_t* to, const cudaGraphEdgeData* data,
                                           size_t count) {
  return change_edges(__func__, graph, from, to, data, count, false);
}

cudaError_t cudaGraphDebugDotPrint(cudaGraph_t handle, const char* path, unsigned /*flags*/) {
  return call({__func__}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    require(path != nullptr);
    std::string text = "digraph {\n";
    for (const auto& node : graph->nodes) {
      text += fmt::format("  n{:x} [label={:?}];\n", address_of(node->handle), node->task->name);
      for (cudaGraphNode_t other : node->dependencies.nodes)
        text += fmt::format("  n{:x} -> n{:x};\n", address_of(other), address_of(node->handle));
    }
    std::FILE* file = std::fopen(path, "we");
    require(file != nullptr, cudaErrorOperatingSystem);
    const bool written = std::fputs((text + "}\n").c_str(), file) >= 0;
    require(std::fclose(file) == 0 && written, cudaErrorOperatingSystem);
  });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* handle, void* pointer, cudaHostFn_t destroy,
                                 unsigned count, unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    require(handle != nullptr && destroy != nullptr && count != 0 && count <= INT_MAX &&
            flags == cudaUserObjectNoDestructorSync);
    const auto object = std::make_shared<UserObject>();
    const std::uint64_t number = sim.user_objects.add(object, false);
    const auto queue_destructor = [&sim, number, destroy](void* pointer) {
      sim.user_objects.remove(number);
      sim.ordering.call_back("cudaUserObjectCreate",
                             callback_work(sim, [=](cudaError_t) { destroy(pointer); }));
    };
    object->held = {{pointer, queue_destructor}, count};
    object->token = object->held.token;
    *handle = pointer_to<cudaUserObject_t>(number);
  });
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t handle, unsigned count) {
  return call({__func__}, [&](Simulator& sim) {
    const auto object = find_user_object(sim, handle, count);
    retain(object->held, *object, count);
  });
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t handle, unsigned count) {
  return call({__func__},
              [&](Simulator& sim) { release(find_user_object(sim, handle, count)->held, count); });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count,
                                      unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    const auto object = find_user_object(sim, handle, count);
    require(flags == 0 || (flags == cudaGraphUserObjectMove && count <= object->held.count));
    retain(find_graph(sim, graph)->user_objects[handle], *object, count);
    if (flags == cudaGraphUserObjectMove) release(object->held, count);
  });
}

cudaError_t cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t handle, unsigned count) {
  return call({__func__}, [&](Simulator& sim) {
    find_user_object(sim, handle, count);
    release(find_graph(sim, graph)->user_objects[handle], count);
  });
}

}  // extern "C"
}  // namespace sluice::sim
