// The code in pipelines.md and multi-gpu.md.

#include <iostream>

#include "docs/given.hpp"

namespace docs {

using Values = std::vector<float>;
using Scaled = sluice::HostBuffer<float>;

class Scale final : public sluice::GlobalProducer {
 public:
  explicit Scale(sluice::Ports& ports)
      : in_{ports.consumes<Values>("values")}, out_{ports.produces<Scaled>("scaled")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    sluice::Buffer<float> data = ctx.upload(ctx.get(in_));
    scale(ctx.stream(), data.data(), data.data(), data.size());
    ctx.put(out_, ctx.download(data));
  }

  sluice::In<Values> in_;
  sluice::Out<Scaled> out_;
};

void pipeline(sluice::Runtime& runtime) {
  sluice::Graph graph;
  graph.input<Values>("values");
  graph.add<Scale>("scale");
  const sluice::Output<Scaled> scaled = graph.output<Scaled>("scaled");

  sluice::Pipeline<Values> pipeline{runtime, std::move(graph), {.lanes = 4}};
  const sluice::Future<sluice::Frame> frame = pipeline.submit({1, 2, 3});
  show(frame.get().get(scaled));

  pipeline.run([&]() -> std::optional<Values> { return read_block(); },
               [&](std::uint64_t index, const sluice::Future<sluice::Frame>& result) {
                 if (result.status().failed()) {
                   std::cerr << "frame " << index << ": " << result.status().message() << '\n';
                 } else {
                   show(result.get().get(scaled));
                 }
               });
}

void two_devices(const std::vector<float>& values) {
  sluice::Runtime runtime{{.devices = {0, 1}}};

  const auto there = runtime.enqueue({.device = 0}, [&](sluice::Context& ctx) { return ctx.upload(values); });
  const auto here = runtime.enqueue({.device = 1}, [&](sluice::Context& ctx) { return ctx.fetch(there); });
}

void fetching(sluice::Runtime& runtime, sluice::Graph graph) {
  sluice::Pipeline<Values> pipeline{runtime, std::move(graph), {.fetch = true}};
}

struct Stereo {
  Stereo copy_to_device(sluice::Context& ctx) const { return {ctx.copy(left), ctx.copy(right), rate}; }

  sluice::Buffer<float> left;
  sluice::Buffer<float> right;
  double rate = 0;
};

class Total final : public sluice::SerialProducer {
 public:
  explicit Total(sluice::Ports& ports) : in_{ports.consumes<sluice::Buffer<float>>("samples")} {
    ports.set_options({.device = 0});
  }

 private:
  void produce(sluice::ProduceContext& ctx) override {
    sluice::Buffer<float> local = ctx.fetch(in_);
    if (sum_.empty()) {
      sum_ = std::move(local);
    } else {
      ctx.use(sum_);
      accumulate(ctx.stream(), local.data(), sum_.data(), sum_.size());
    }
  }

  sluice::In<sluice::Buffer<float>> in_;
  sluice::Buffer<float> sum_;
};

}  // namespace docs
