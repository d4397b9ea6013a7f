#include <iostream>
#include <map>
#include <numeric>

#include "graph.hpp"

int main() try {
  sluice::Graph graph;
  const sluice::Output<Values> result = wire(graph);
  sluice::Runtime runtime;
  sluice::Pipeline<Values> pipeline{runtime, std::move(graph)};

  std::map<std::size_t, sluice::Future<sluice::Frame>> frames;
  for (const std::size_t size : {0, 1, 200, 256, 5000}) {
    Values ramp(size);
    std::iota(ramp.begin(), ramp.end(), 1.0F);
    frames[size] = pipeline.submit(std::move(ramp));
  }

  for (const auto& [size, frame] : frames) {
    if (frame.get().get(result) != Values(size, 1.0F)) {
      std::cerr << "wrong steps for a ramp of " << size << '\n';
      return 1;
    }
  }
  std::cout << "passed\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
