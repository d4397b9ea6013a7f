#pragma once

#include <sluice/pipeline/graph.hpp>

#include "cases/workload.hpp"

namespace bench {

/// A graph whose input is a Value, and what it makes of one.
struct Wired {
  sluice::Graph graph;
  std::size_t producers = 0;
  /// Throws unless the frame's output follows from its input.
  std::function<void(Value input, const sluice::Frame& frame)> check;
};

Wired wire(const Setup& setup);
Wired wire_replayable(const Setup& setup);
Wired wire_chain(const Errand& errand);

}  // namespace bench
