#pragma once

#include <sluice/pipeline/producer.hpp>

#include "products.cuh"

namespace matched_filter {

/// Brings every signal-to-noise ratio to the host, for a plot. A frame is ready only once the copy has run.
class Download final : public sluice::GlobalProducer {
 public:
  explicit Download(sluice::Ports& ports)
      : snr_{ports.consumes<Reals>("snr")}, series_{ports.produces<sluice::HostBuffer<double>>("series")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override { ctx.put(series_, ctx.download(ctx.get(snr_))); }

  sluice::In<Reals> snr_;
  sluice::Out<sluice::HostBuffer<double>> series_;
};

}  // namespace matched_filter
