#pragma once

#include <utility>

#include <sluice/fft.hpp>
#include <sluice/kernels/window.cuh>
#include <sluice/pipeline/producer.hpp>
#include <sluice/runtime/constant.hpp>

#include "products.cuh"

namespace matched_filter {

/// The FFT of the tapered signal. The signal is real, so its negative frequencies are left out.
class Spectrum final : public sluice::GlobalProducer {
 public:
  Spectrum(sluice::Ports& ports, sluice::FftPlanPool& plans, sluice::Constant<Reals> taper)
      : samples_{ports.consumes<Reals>("samples")},
        spectrum_{ports.produces<Complexes>("spectrum")},
        plans_{plans},
        taper_{std::move(taper)} {
    ports.set_options({.replayable = true});
  }

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    // Noise has the upload's stream, so this gets another one, which waits for the upload.
    const Reals& samples = ctx.get(samples_);
    const Reals tapered = kernels::apply_window(ctx, samples, ctx.get(taper_));
    ctx.put(spectrum_, plans_.forward(ctx, tapered));
  }

  sluice::In<Reals> samples_;
  sluice::Out<Complexes> spectrum_;
  sluice::FftPlanPool& plans_;
  sluice::Constant<Reals> taper_;
};

}  // namespace matched_filter
