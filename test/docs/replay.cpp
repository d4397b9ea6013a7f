#include <sluice/fft.hpp>
#include <sluice/sluice.hpp>

namespace docs {

void replayable_function(sluice::Graph& graph, sluice::FftPlanPool& plans) {
  const auto transform = [&](sluice::Context& ctx, const sluice::Buffer<float>& samples) {
    return plans.forward(ctx, samples);
  };
  graph.add("spectrum", {"samples"}, {"spectrum"}, transform, {.replayable = true});
}

}  // namespace docs
