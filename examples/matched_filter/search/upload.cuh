#pragma once

#include <sluice/pipeline/producer.hpp>

#include "products.cuh"
#include "samples.hpp"

namespace matched_filter {

/// Checks a signal and sends it to the device.
class Upload final : public sluice::GlobalProducer {
 public:
  Upload(sluice::Ports& ports, std::size_t length)
      : signal_{ports.consumes<Signal>("signal")},
        samples_{ports.produces<Reals>("samples")},
        length_{length} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Signal& signal = ctx.get(signal_);
    check_signal(signal, length_);  // What this throws fails only this frame.
    auto pinned = ctx.allocate_host<double>(length_);
    copy_rescaled(signal, pinned.data());
    ctx.put(samples_, ctx.upload(pinned));  // Sluice keeps `pinned` until the copy has run.
  }

  sluice::In<Signal> signal_;
  sluice::Out<Reals> samples_;
  std::size_t length_;
};

}  // namespace matched_filter
