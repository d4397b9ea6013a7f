#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/producers.hpp"

namespace test {

using HostInts = sluice::HostBuffer<int>;
using Numbers = std::vector<int>;

/// What `shown` gives for a frame that has failed, and for one without the product.
inline constexpr int failed = -1;
inline constexpr int absent = -2;

/// Makes the download of a buffer an output.
inline sluice::Output<HostInts> show(sluice::Graph& graph, const std::string& product) {
  graph.add("show " + product, {product}, {product + " shown"},
            [](Context& ctx, const Ints& values) { return ctx.download(values); });
  return graph.output<HostInts>(product + " shown");
}

inline int value_of(int value) { return value; }

template <class T>
Numbers shown(const std::vector<Future<sluice::Frame>>& frames, sluice::Output<T> output) {
  Numbers values;
  for (const Future<sluice::Frame>& frame : frames) {
    frame.wait();
    const T* const found = frame.status().failed() ? nullptr : frame.get().find(output);
    const int otherwise = frame.status().failed() ? failed : absent;
    values.push_back(found != nullptr ? value_of(*found) : otherwise);
  }
  return values;
}

inline std::vector<Future<sluice::Frame>> submit_all(IntPipeline& pipeline, const Numbers& inputs) {
  std::vector<Future<sluice::Frame>> frames;
  for (const int input : inputs) frames.push_back(pipeline.submit(input));
  return frames;
}

}  // namespace test
