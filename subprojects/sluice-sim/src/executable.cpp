#include "executable.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "memory_tasks.hpp"
#include "simulator.hpp"

namespace sluice::sim {
namespace {

constexpr std::uint64_t bytes_per_kernel = 10 << 10;

/// The steps and their children, each after its dependencies.
std::vector<Step*> flatten(std::vector<Step>& steps) {
  std::vector<Step*> all;
  for (Step& step : steps) {
    all.push_back(&step);
    for (Step* child : flatten(step.children)) all.push_back(child);
  }
  return all;
}

/// The places of the steps that nothing depends on, in the order in which their nodes were made.
std::vector<std::size_t> last_steps(const std::vector<Step>& steps) {
  std::map<cudaGraphNode_t, std::size_t> by_node;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].is_last) by_node[steps[i].node] = i;
  }
  std::vector<std::size_t> places;
  places.reserve(by_node.size());
  for (const auto& [node, place] : by_node) places.push_back(place);
  return places;
}

// Like CUDA, this pairs the last nodes by their age, and the others by the order of the edges that lead back.
cudaGraphExecUpdateResultInfo take_tasks(std::vector<Step>& steps, const std::vector<Step>& changed,
                                         unsigned long long flags) {
  constexpr auto other_form = cudaGraphExecUpdateErrorTopologyChanged;
  if (steps.size() != changed.size()) return {other_form, nullptr, nullptr};
  const auto old_ends = last_steps(steps);
  const auto new_ends = last_steps(changed);
  if (old_ends.size() != new_ends.size()) return {other_form, changed[new_ends.back()].node, nullptr};

  std::map<std::size_t, std::size_t> old_of_new;
  std::map<std::size_t, std::size_t> new_of_old;
  const auto pair = [&](std::size_t old_place, std::size_t new_place) {
    return old_of_new.try_emplace(new_place, old_place).first->second == old_place &&
           new_of_old.try_emplace(old_place, new_place).first->second == new_place;
  };
  for (std::size_t i = 0; i < new_ends.size(); ++i) pair(old_ends[i], new_ends[i]);
  for (std::size_t place = changed.size(); place-- > 0;) {
    const Step& now = changed[place];
    Step& old = steps[old_of_new.at(place)];
    if (now.after.size() != old.after.size()) return {other_form, now.node, nullptr};
    for (std::size_t i = 0; i < now.after.size(); ++i) {
      if (!pair(old.after[i], now.after[i])) return {other_form, now.node, changed[now.after[i]].node};
    }
    const auto result = now.task->type == old.task->type ? now.task->can_replace(*old.task, flags)
                                                         : cudaGraphExecUpdateErrorNodeTypeChanged;
    if (result != cudaGraphExecUpdateSuccess) return {result, now.node, nullptr};
    const auto inner = take_tasks(old.children, now.children, flags);
    if (inner.result != cudaGraphExecUpdateSuccess) return inner;
    old.task = now.task;
  }
  return {};
}

void collect_user_objects(const Graph& graph, std::vector<std::shared_ptr<void>>& tokens) {
  for (const auto& [handle, references] : graph.user_objects) tokens.push_back(references.token);
  for (const auto& node : graph.nodes) {
    if (const auto* child = node->task->as<ChildTask>()) collect_user_objects(*child->graph, tokens);
  }
}

// Each step goes on a hidden stream that adds no order to that of its edges, so a graph is scheduled and
// checked exactly as streams are. Waits name the newest work first, which the lazy schedule then runs first.
void queue_steps(Simulator& sim, const std::vector<Step>& steps, const std::shared_ptr<Stream>& stream) {
  const Snapshot start = Ordering::snapshot(stream);
  std::vector<Snapshot> ends;
  ends.reserve(steps.size());
  for (const Step& step : steps) {
    Clock before = start.clock;
    for (const std::size_t place : step.after) before.merge(ends[place].clock);
    const auto branch = sim.ordering.take_branch(*stream, std::move(before));
    for (const std::size_t place : std::views::reverse(step.after)) sim.ordering.wait(branch, ends[place]);
    sim.ordering.wait(branch, start);
    if (step.enabled) step.task->queue(sim, branch);
    queue_steps(sim, step.children, branch);
    ends.push_back(Ordering::snapshot(branch));
  }
  for (std::size_t place = steps.size(); place-- > 0;) {
    if (steps[place].is_last) sim.ordering.wait(stream, ends[place]);
  }
}

}  // namespace

std::vector<Step> make_steps(const Graph& graph) {
  struct Entry {
    const Node* node = nullptr;
    std::size_t waits_for = 0;
    std::vector<cudaGraphNode_t> dependents;
    std::size_t place = 0;
  };
  std::map<cudaGraphNode_t, Entry> nodes;
  std::set<cudaGraphNode_t> ready;
  for (const auto& node : graph.nodes) {
    nodes[node->handle].node = node.get();
    nodes[node->handle].waits_for = node->dependencies.nodes.size();
    for (cudaGraphNode_t other : node->dependencies.nodes) nodes[other].dependents.push_back(node->handle);
    if (node->dependencies.nodes.empty()) ready.insert(node->handle);
  }
  std::vector<Step> steps;
  while (!ready.empty()) {
    Entry& next = nodes[ready.extract(ready.begin()).value()];
    next.place = steps.size();
    Step& step =
        steps.emplace_back(Step{next.node->handle, next.node->task, {}, {}, next.dependents.empty()});
    for (cudaGraphNode_t other : next.node->dependencies.nodes) step.after.push_back(nodes[other].place);
    if (const auto* child = step.task->as<ChildTask>()) step.children = make_steps(*child->graph);
    for (cudaGraphNode_t dependent : next.dependents) {
      if (--nodes[dependent].waits_for == 0) ready.insert(dependent);
    }
  }
  require(steps.size() == graph.nodes.size());
  return steps;
}

cudaGraphExecUpdateResultInfo update_steps(std::vector<Step>& steps, const std::vector<Step>& changed,
                                           unsigned long long flags) {
  std::vector<Step> updated = steps;
  const cudaGraphExecUpdateResultInfo info = take_tasks(updated, changed, flags);
  if (info.result == cudaGraphExecUpdateSuccess) steps = std::move(updated);
  return info;
}

Executable::Executable(const Graph& graph, unsigned long long flags, int device)
    : steps{make_steps(graph)}, flags{flags}, device{device} {
  for (const Step* step : flatten(steps)) {
    if (step->task->type == cudaGraphNodeTypeKernel) bytes += bytes_per_kernel;
  }
  hold_user_objects(graph);
}

Step& Executable::find(cudaGraphNode_t node) {
  const auto all = flatten(steps);
  const auto found = std::ranges::find(all, node, &Step::node);
  require(found != all.end());
  return **found;
}

void Executable::hold_user_objects(const Graph& graph) {
  std::vector<std::shared_ptr<void>> tokens;
  collect_user_objects(graph, tokens);
  user_objects_.swap(tokens);
}

void Executable::upload(Simulator& sim, const std::shared_ptr<Stream>& stream) {
  std::map<Pool*, std::int64_t> growth;
  for (const Step* step : flatten(steps)) {
    if (const auto* free = step->task->as<FreeTask>()) {
      growth[free->allocation->pool.get()] -= static_cast<std::int64_t>(free->allocation->size);
    } else if (const auto* task = step->task->as<AllocateTask>()) {
      const Allocation& allocation = *task->allocation;
      std::int64_t& size = growth[allocation.pool.get()];
      if (allocation.released) size += static_cast<std::int64_t>(allocation.size);
      if (size <= 0) continue;
      require_room(sim, *allocation.pool, static_cast<std::uint64_t>(size));
      allocation.pool->reserve(static_cast<std::uint64_t>(size));
    }
  }
  sim.ordering.join_legacy(stream);
  sim.ordering.wait(stream, latest_launch_);
  latest_launch_ = Ordering::snapshot(stream);
}

void Executable::launch(Simulator& sim, const std::shared_ptr<Stream>& stream) {
  std::vector<std::shared_ptr<Allocation>> unfreed;
  for (const Step* step : flatten(steps)) {
    const auto* task = step->task->as<AllocateTask>();
    if (task != nullptr && !task->allocation->released) unfreed.push_back(task->allocation);
  }
  require(unfreed.empty() || (flags & cudaGraphInstantiateFlagAutoFreeOnLaunch) != 0);
  upload(sim, stream);
  for (const auto& allocation : unfreed) std::make_shared<FreeTask>(allocation)->queue(sim, stream);
  queue_steps(sim, steps, stream);
  sim.ordering.enqueue(stream, this_thread().call, Operation::Kind::bookkeeping,
                       [held = user_objects_](Operation&) mutable {
                         held.clear();
                         return Progress::finished;
                       });
  latest_launch_ = Ordering::snapshot(stream);
}

}  // namespace sluice::sim
