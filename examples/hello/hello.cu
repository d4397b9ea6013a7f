#include <iostream>
#include <vector>

#include <sluice/sluice.hpp>

using Numbers = std::vector<int>;
using Squares = sluice::HostBuffer<int>;

__global__ void square(int* values) { values[blockIdx.x] *= values[blockIdx.x]; }

int main() try {
  sluice::Graph graph;
  graph.input<Numbers>("numbers");
  graph.add("square", {"numbers"}, {"squares"}, [](sluice::Context& ctx, const Numbers& numbers) {
    sluice::Buffer<int> values = ctx.upload(numbers);
    square<<<values.size(), 1, 0, ctx.stream()>>>(values.data());
    return ctx.download(values);
  });  // Nothing waits. The memory is kept until the device is done with it.
  const auto squares = graph.output<Squares>("squares");

  sluice::Runtime runtime;
  sluice::Pipeline<Numbers> pipeline{runtime, std::move(graph)};
  for (const auto& frame : {pipeline.submit({1, 2, 3}), pipeline.submit({4, 5})}) {  // Both are in flight.
    std::cout << "frame " << frame.get().index() << ':';
    for (const int value : frame.get().get(squares)) std::cout << ' ' << value;
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
