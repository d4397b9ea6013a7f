#include <exception>
#include <iostream>
#include <utility>

#include "scale.hpp"

int main() try {
  sluice::Graph graph;
  graph.input<Samples>("samples");
  graph.add<Scale>("scale", 10.0F);
  const auto scaled = graph.output<sluice::HostBuffer<float>>("scaled");

  sluice::Runtime runtime;
  sluice::Pipeline<Samples> pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit({1, 2, 3});
  for (const float value : frame.get().get(scaled)) std::cout << value << '\n';
} catch (const std::exception& error) {
  std::cerr << "starter: " << error.what() << '\n';
  return 1;
}
