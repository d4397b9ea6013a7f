// The code in pipelines.md on functions, and in streaming.md.

#include <utility>

#include "docs/given.hpp"

namespace docs::streaming {

using Samples = sluice::Buffer<float>;
using Rows = sluice::HostBuffer<float>;

Samples add(sluice::Context& ctx, const Samples& a, const Samples& b);
Samples filter(sluice::Context& ctx, const Samples* before, const Samples& now);
Samples amplify(sluice::Context& ctx, const Samples& samples, float gain);
sluice::Graph make_receiver();

void functions(sluice::Graph& graph) {
  graph.add("sum", {"left/filtered", "right/filtered"}, {"total"},
            [](sluice::Context& ctx, const Samples& a, const Samples& b) { return add(ctx, a, b); });

  graph.include("left/", make_receiver(), {{"samples", "antenna-1"}});
  graph.include("right/", make_receiver(), {{"samples", "antenna-2"}});
}

void ports(sluice::Graph& graph) {
  graph.add("filter", {"samples", "samples"}, {"filtered"},
            [](sluice::Context& ctx, const Samples& now, sluice::Previous<Samples> before) {
              return filter(ctx, before ? &*before : nullptr, now);
            });

  graph.add_serial("write", {"rows"}, {}, [](sluice::Context&, sluice::OnHost<Rows> rows) { show(*rows); });

  const sluice::Parameter<float> gain = graph.parameter("gain", 1.0F);
  graph.add("amplify", {"samples", "gain"}, {"amplified"}, amplify);

  gain.set(2.0F);  // From any thread, while the pipeline runs.
}

// Sums 100 frames in a row, and starts again after a gap.
class Integrate {
 public:
  std::optional<Samples> operator()(sluice::ProduceContext& ctx, const Samples& samples) {
    if (ctx.missed_frames() > 0) count_ = 0;
    ctx.use(sum_);
    sum_ = count_ == 0 ? ctx.copy(samples) : add(ctx, sum_, samples);
    return ++count_ == 100 ? on_flush(ctx) : std::nullopt;
  }

  std::optional<Samples> on_flush(sluice::Context& ctx) {
    ctx.use(sum_);
    if (std::exchange(count_, 0) == 0) return std::nullopt;
    return std::move(sum_);
  }

 private:
  Samples sum_;
  int count_ = 0;
};

void flush(sluice::Graph& graph, sluice::Pipeline<int>& pipeline, sluice::Output<Rows> sums) {
  graph.add_serial("integrate", {"samples"}, {"sum"}, Integrate{});

  for (const sluice::Future<sluice::Frame>& last : pipeline.flush()) {
    if (const Rows* rows = last.get().find(sums)) show(*rows);
  }
}

}  // namespace docs::streaming
