#pragma once

#include <vector>

#include <sluice/sluice.hpp>

using Samples = std::vector<float>;

/// Multiplies each of a frame's "samples" by a gain on the device, and gives them back as "scaled".
class Scale final : public sluice::GlobalProducer {
 public:
  Scale(sluice::Ports& ports, float gain)
      : in_{ports.consumes<Samples>("samples")},
        out_{ports.produces<sluice::HostBuffer<float>>("scaled")},
        gain_{gain} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override;

  sluice::In<Samples> in_;
  sluice::Out<sluice::HostBuffer<float>> out_;
  float gain_;
};
