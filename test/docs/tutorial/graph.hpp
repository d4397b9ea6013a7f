#pragma once

#include <vector>

#include "difference.hpp"

using Values = std::vector<float>;

class Upload final : public sluice::GlobalProducer {
 public:
  explicit Upload(sluice::Ports& ports)
      : in_{ports.consumes<Values>("values")}, out_{ports.produces<Signal>("signal")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override { ctx.put(out_, ctx.upload(ctx.get(in_))); }

  sluice::In<Values> in_;
  sluice::Out<Signal> out_;
};

class Download final : public sluice::SynchronizingProducer<sluice::HostBuffer<float>> {
 public:
  explicit Download(sluice::Ports& ports)
      : in_{ports.consumes<Signal>("steps")}, out_{ports.produces<Values>("result")} {}

 private:
  sluice::HostBuffer<float> acquire(sluice::AcquireContext& ctx) const override {
    return ctx.download(ctx.get(in_));
  }
  void produce(sluice::ProduceContext& ctx, sluice::HostBuffer<float>& arrived) const override {
    ctx.put(out_, Values(arrived.begin(), arrived.end()));
  }

  sluice::In<Signal> in_;
  sluice::Out<Values> out_;
};

inline sluice::Output<Values> wire(sluice::Graph& graph) {
  graph.input<Values>("values");
  graph.add<Upload>("upload");
  graph.add<Difference>("difference");
  graph.add<Download>("download");
  return graph.output<Values>("result");
}
