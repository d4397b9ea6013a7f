#include "scale.hpp"

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <utility>
#include <vector>

namespace {

Samples ramp(std::size_t size) {
  Samples samples(size);
  std::iota(samples.begin(), samples.end(), 1.0F);
  return samples;
}

}  // namespace

int main() {
  sluice::Graph graph;
  graph.input<Samples>("samples");
  graph.add<Scale>("scale", 2.0F);
  const auto scaled = graph.output<sluice::HostBuffer<float>>("scaled");

  sluice::Runtime runtime;
  sluice::Pipeline<Samples> pipeline{runtime, std::move(graph)};

  // All are submitted before any is read, so that they are in flight together.
  std::vector<std::pair<std::size_t, sluice::Future<sluice::Frame>>> frames;
  for (const std::size_t size : {0, 1, 255, 256, 257, 10'000}) {
    frames.emplace_back(size, pipeline.submit(ramp(size)));
  }

  const auto doubled = [](float in, float out) { return out == 2 * in; };
  for (const auto& [size, frame] : frames) {
    if (!std::ranges::equal(ramp(size), frame.get().get(scaled), doubled)) {
      std::cerr << "the frame of " << size << " samples is wrong\n";
      return 1;
    }
  }
}
