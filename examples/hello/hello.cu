#include <iostream>
#include <vector>

#include <sluice/sluice.hpp>

using Numbers = std::vector<int>;
using Squares = sluice::HostBuffer<int>;

__global__ void square(int* values) { values[blockIdx.x] *= values[blockIdx.x]; }

class Square final : public sluice::GlobalProducer {
 public:
  explicit Square(sluice::Ports& ports)
      : in_{ports.consumes<Numbers>("numbers")}, out_{ports.produces<Squares>("squares")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    sluice::Buffer<int> values = ctx.upload(ctx.get(in_));
    square<<<values.size(), 1, 0, ctx.stream()>>>(values.data());
    ctx.put(out_, ctx.download(values));
  }  // Nothing has waited. The memory is kept until the device is done with it.

  sluice::In<Numbers> in_;
  sluice::Out<Squares> out_;
};

int main() try {
  sluice::Graph graph;
  graph.input<Numbers>("numbers");
  graph.add<Square>("square");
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
