// The code in observing.md.

#include <fstream>
#include <iostream>

#include "docs/given.hpp"

namespace docs {

void profile() {
  sluice::Runtime runtime{{.observe = {.profile = true}}};
  // Run the pipeline, then:
  runtime.drain();
  std::cout << runtime.summary();
}

void trace() { sluice::Runtime runtime{{.observe = {.trace = "run.json"}}}; }

void draw(const sluice::Graph& graph) { std::ofstream{"graph.dot"} << graph.graphviz(); }

}  // namespace docs
