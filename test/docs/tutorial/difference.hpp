#pragma once

#include <sluice/sluice.hpp>

using Signal = sluice::Buffer<float>;

/// Gives each sample of "signal" less the one before it, as "steps". The first sample stays as it is.
class Difference final : public sluice::GlobalProducer {
 public:
  explicit Difference(sluice::Ports& ports)
      : in_{ports.consumes<Signal>("signal")}, out_{ports.produces<Signal>("steps")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override;

  sluice::In<Signal> in_;
  sluice::Out<Signal> out_;
};
