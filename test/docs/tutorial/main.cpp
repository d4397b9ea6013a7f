#include <iostream>

#include "graph.hpp"

int main() try {
  sluice::Graph graph;
  const sluice::Output<Values> result = wire(graph);
  sluice::Runtime runtime;
  sluice::Pipeline<Values> pipeline{runtime, std::move(graph)};

  const sluice::Future<sluice::Frame> frame = pipeline.submit({1, 4, 9, 16});
  for (const float step : frame.get().get(result)) std::cout << step << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
