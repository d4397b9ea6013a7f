#pragma once

#include <chrono>
#include <functional>
#include <utility>

#include "support/support.hpp"

namespace test {

/// Sluice waits a second for help that may never come.
inline constexpr std::chrono::milliseconds longer_than_patience{1300};

/// A new pipeline with two frames under way, each of which runs a function of its own.
struct TwoFrames {
  using Work = std::function<void(Context&)>;

  TwoFrames(sluice::Runtime& runtime, Work of_older, Work of_younger)
      : pipeline{runtime, graph()},
        older{pipeline.submit(std::move(of_older))},
        younger{pipeline.submit(std::move(of_younger))} {}

  static sluice::Graph graph() {
    sluice::Graph graph;
    graph.input<Work>("work");
    graph.add("run", {"work"}, {}, [](Context& ctx, const Work& work) { work(ctx); });
    return graph;
  }

  sluice::Pipeline<Work> pipeline;
  Future<sluice::Frame> older;
  Future<sluice::Frame> younger;
};

}  // namespace test
