#include "pipeline/stretch_plan.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "core/raise.hpp"
#include "runtime/capture.hpp"

namespace sluice::detail {
namespace {

/// Why a replayable producer has to run eagerly, if it does.
std::string obstacle_of(const GraphSpec& graph, const Wiring& wiring, std::size_t index) {
  const Node& node = *graph.nodes[index];
  if (node.kind == ProducerKind::serial) return "it is a serial producer";
  if (node.kind == ProducerKind::synchronizing) return "it is a synchronizing producer";
  if (node.options.fixed_stream) return "it has a fixed stream";
  for (std::size_t i = 0; i < node.ports.size(); ++i) {
    const PortSpec& port = node.ports[i];
    const std::size_t product = wiring.nodes[index].products[i];
    if (port.kind == PortKind::on_host) return fmt::format("it reads '{}' on the host", port.product);
    if (product != Wiring::none && wiring.products[product].later_reader != Wiring::none)
      return fmt::format("its product '{}' is shared between frames", port.product);
    if (port.type->replay != nullptr) continue;
    return fmt::format("its product '{}' is a {}, which is neither device memory nor a plain value with ==",
                       port.product, type_name(*port.type));
  }
  return {};
}

auto placement_of(const Node& node) { return std::pair{node.options.device, node.options.priority}; }

/// The nodes, each after all that it follows.
std::vector<std::size_t> in_order(const Wiring& wiring) {
  std::vector<std::size_t> order;
  std::vector<std::size_t> waiting;
  for (const Wiring::Links& links : wiring.nodes) {
    if (links.predecessors == 0) order.push_back(waiting.size());
    waiting.push_back(links.predecessors);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const std::size_t next : wiring.nodes[order[i]].successors) {
      if (--waiting[next] == 0) order.push_back(next);
    }
  }
  return order;
}

/// Producers share a stretch if they have the same placement and depth. The depth grows along every edge but
/// those inside a stretch, so no path can leave a stretch and come back to it.
void group(const GraphSpec& graph, const Wiring& wiring, const std::vector<bool>& fit,
           std::deque<StretchPlan>& plans) {
  std::vector<std::size_t> depths(wiring.nodes.size());
  std::map<std::pair<std::size_t, decltype(placement_of(Node{}))>, StretchPlan*> open;
  for (const std::size_t node : in_order(wiring)) {
    const auto placement = placement_of(*graph.nodes[node]);
    for (const std::size_t next : wiring.nodes[node].successors) {
      const bool together = fit[node] && fit[next] && placement == placement_of(*graph.nodes[next]);
      depths[next] = std::max(depths[next], depths[node] + (together ? 0 : 1));
    }
    if (!fit[node]) continue;
    StretchPlan*& plan = open[{depths[node], placement}];
    if (plan == nullptr || plan->members.size() == Capture::max_parts) plan = &plans.emplace_back();
    plan->members.push_back({node, 0});
    plan->names.push_back(graph.nodes[node]->name);
  }
}

std::size_t place_in(const StretchPlan& plan, std::size_t node) {
  const auto member = std::ranges::find(plan.members, node, &StretchPlan::Member::node);
  return member != plan.members.end() ? static_cast<std::size_t>(member - plan.members.begin())
                                      : Wiring::none;
}

void find_borders(StretchPlan& plan, const Wiring& wiring) {
  const auto is_outside = [&](std::size_t node) { return place_in(plan, node) == Wiring::none; };
  std::set<std::size_t> seen{Wiring::none};
  for (std::size_t i = 0; i < plan.members.size(); ++i) {
    const Wiring::Links& links = wiring.nodes[plan.members[i].node];
    for (const std::size_t next : links.successors) {
      if (!is_outside(next)) plan.members[place_in(plan, next)].after |= PartSet{1} << i;
    }
    for (const std::size_t index : links.products) {
      if (!seen.insert(index).second) continue;
      const Wiring::Product& product = wiring.products[index];
      if (is_outside(product.maker)) {
        plan.inputs.push_back(index);
      } else if (product.kept || std::ranges::any_of(product.readers, is_outside)) {
        plan.outputs.push_back(index);
      }
    }
  }
}

void put_first_member_first(const StretchPlan& plan, Wiring& wiring) {
  const std::size_t first = plan.members.front().node;
  const auto add_edge = [&](std::size_t from, std::size_t to) {
    if (std::ranges::count(wiring.nodes[from].successors, to) > 0) return;
    wiring.nodes[from].successors.push_back(to);
    ++wiring.nodes[to].predecessors;
  };
  const auto is_member = [&](std::size_t node) { return place_in(plan, node) != Wiring::none; };
  for (std::size_t node = 0; node < wiring.nodes.size(); ++node) {
    if (std::ranges::any_of(wiring.nodes[node].successors, is_member) && !is_member(node))
      add_edge(node, first);
  }
  for (const StretchPlan::Member& member : plan.members) {
    if (member.after == 0 && member.node != first) add_edge(first, member.node);
  }
}

/// A stretch continues a chain whose last stretch is upstream of it and has the same placement. So stretches
/// on parallel branches never share a chain. Here a stretch is known by its first member.
void link_chains(const GraphSpec& graph, const Wiring& wiring, std::deque<StretchPlan>& plans) {
  std::vector<StretchPlan*> plan_of(wiring.nodes.size());
  for (StretchPlan& plan : plans) plan_of[plan.members.front().node] = &plan;
  std::vector<std::size_t> lasts;  // By chain.
  std::vector<std::set<std::size_t>> upstream(wiring.nodes.size());
  for (const std::size_t node : in_order(wiring)) {
    std::set<std::size_t> stretches = std::move(upstream[node]);
    if (StretchPlan* const plan = plan_of[node]) {
      const auto last = std::ranges::find_if(lasts, [&](std::size_t other) {
        return stretches.contains(other) &&
               placement_of(*graph.nodes[other]) == placement_of(*graph.nodes[node]);
      });
      plan->chain = static_cast<std::size_t>(last - lasts.begin());
      if (last == lasts.end()) {
        lasts.push_back(node);
      } else {
        stretches.erase(std::exchange(*last, node));
      }
      stretches.insert(node);
    }
    for (const std::size_t next : wiring.nodes[node].successors)
      upstream[next].insert(stretches.begin(), stretches.end());
  }
}

}  // namespace

void StretchPlan::note_eager(std::string_view reason) noexcept {
  const std::scoped_lock lock{mutex_};
  if (caught([&] { reason_ = reason; })) reason_.clear();
}

ReplayStats StretchPlan::stats(std::uint64_t frames) const {
  const std::scoped_lock lock{mutex_};
  return {names, frames, std::min<std::uint64_t>(replayed, frames), recordings, reason_};
}

std::shared_ptr<Stretches> Stretches::find(const GraphSpec& graph, Wiring& wiring, std::size_t lanes,
                                           std::string_view why_off) {
  if (std::ranges::none_of(graph.nodes, [](const auto& node) { return node->options.replayable; })) return {};
  auto found = std::make_shared<Stretches>();
  std::vector<bool> fit(graph.nodes.size());
  for (std::size_t i = 0; i < fit.size(); ++i)
    fit[i] = graph.nodes[i]->options.replayable && obstacle_of(graph, wiring, i).empty();
  group(graph, wiring, fit, found->plans);

  for (StretchPlan& plan : found->plans) find_borders(plan, wiring);
  for (StretchPlan& plan : found->plans) {
    plan.note_eager(why_off);
    if (!why_off.empty()) continue;
    put_first_member_first(plan, wiring);
    for (std::size_t lane = 0; lane < lanes; ++lane) plan.caches.emplace_back();
  }
  link_chains(graph, wiring, found->plans);
  for (std::size_t i = 0; i < fit.size(); ++i) {
    const Node& node = *graph.nodes[i];
    if (fit[i] || !node.options.replayable) continue;
    StretchPlan& alone = found->plans.emplace_back();
    alone.names.push_back(node.name);
    alone.note_eager(obstacle_of(graph, wiring, i));
  }
  return found;
}

void Stretches::collect(std::vector<PoolStats>& stats) const {
  PoolStats ours{.name = "recordings"};
  for (const StretchPlan& plan : plans) {
    ours.hits += plan.replayed;
    ours.misses += plan.recordings;
    for (const ReplayCache& cache : plan.caches) ours.idle += cache.size();
  }
  stats.push_back(std::move(ours));
}

void Stretches::trim() {
  for (StretchPlan& plan : plans) {
    for (ReplayCache& cache : plan.caches) cache.clear();
  }
}

}  // namespace sluice::detail
