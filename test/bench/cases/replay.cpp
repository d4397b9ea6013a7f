// Chains whose ports carry plain buffers, so that they can be replayed.

#include <vector>

#include "cases/graphs.hpp"

namespace bench {
namespace {

using Bytes = sluice::Buffer<char>;
using sluice::Context;

Bytes run_kernel(Context& ctx, std::size_t size) {
  Bytes out = ctx.allocate<char>(size);
  launch(ctx.stream());
  return out;
}

/// No size comes twice within a lane's memory of them.
std::size_t varied_size(Value frame) { return allocation_bytes - (frame % 251); }

}  // namespace

Wired wire_replayable(const Setup& setup) {
  const sluice::ProducerOptions options{.replayable = setup.replays};
  const bool varies = setup.shape == Shape::varied_buffers;
  const auto name = [](std::size_t index) { return "p" + std::to_string(index); };
  sluice::Graph graph;
  graph.input<Value>("frame");
  std::size_t next = 1;
  if (setup.shape == Shape::buffers) {
    graph.add(
        name(1), {}, {name(1)}, [](Context& ctx) { return run_kernel(ctx, allocation_bytes); }, options);
    ++next;
  } else {
    graph.add("upload", {"frame"}, {name(0)},
              [varies, samples = std::vector<char>(allocation_bytes)](Context& ctx, Value frame) {
                return ctx.upload(samples.data(), varies ? varied_size(frame) : allocation_bytes);
              });
  }
  for (; next <= setup.length; ++next) {
    graph.add(
        name(next), {name(next - 1)}, {name(next)},
        [](Context& ctx, const Bytes& in) { return run_kernel(ctx, in.size()); }, options);
  }
  graph.add("end", {name(setup.length)}, {"size"},
            [downloads = setup.shape != Shape::buffers](Context& ctx, const Bytes& in) {
              return downloads ? ctx.download(in).size() : in.size();
            });
  const auto size = graph.output<std::size_t>("size");
  return {std::move(graph), setup.length, [=](Value input, const sluice::Frame& frame) {
            expect(frame.get(size), varies ? varied_size(input) : allocation_bytes);
          }};
}

}  // namespace bench
