#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "support/support.hpp"

namespace test {

inline Ints plus_one(Context& ctx, const Ints& in) { return plus(ctx, in, 1); }

inline constexpr sluice::ProducerOptions replayable{.replayable = true};

/// A graph whose input "n" is an int, from which an eager producer makes the buffer "in".
inline sluice::Graph graph_with_source() {
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("source", {"n"}, {"in"}, [](Context& ctx, int n) { return filled(ctx, n); });
  return graph;
}

/// The same, with one replayable producer from "in" to "out".
inline sluice::Graph graph_with(std::function<Ints(Context&, const Ints&)> work) {
  sluice::Graph graph = graph_with_source();
  graph.add(
      "work", {"in"}, {"out"},
      [work = std::move(work)](Context& ctx, const Ints& in) { return work(ctx, in); }, replayable);
  return graph;
}

/// Runs a graph one frame at a time, and downloads its product "out".
class Rig {
 public:
  Rig(sluice::Runtime& runtime, sluice::Graph graph, std::size_t lanes = 1)
      : result_{add_download(graph)}, pipeline{runtime, std::move(graph), {.lanes = lanes}} {}

  int operator()(int n) { return value(pipeline.submit(n)); }
  [[nodiscard]] int value(const Future<sluice::Frame>& frame) const {
    return value_of(frame.get().get(result_));
  }
  [[nodiscard]] sluice::ReplayStats stats() const { return pipeline.replay_stats().at(0); }

 private:
  static sluice::Output<sluice::HostBuffer<int>> add_download(sluice::Graph& graph) {
    graph.add("download", {"out"}, {"result"},
              [](Context& ctx, const Ints& out) { return ctx.download(out); });
    return graph.output<sluice::HostBuffer<int>>("result");
  }

  sluice::Output<sluice::HostBuffer<int>> result_;

 public:
  sluice::Pipeline<int> pipeline;
};

}  // namespace test
