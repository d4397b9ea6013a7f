#include "producers.hpp"

#include "power.hpp"

namespace spectrometer {

Channelize::Channelize(sluice::Ports& ports, sluice::FftPlanPool& plans, const Settings& settings)
    : samples_{ports.consumes<Samples>("samples")},
      spectra_{ports.produces<Spectra>("spectra")},
      plans_{plans},
      settings_{settings} {}

void Channelize::produce(sluice::ProduceContext& ctx) const {
  const sluice::Buffer<float> samples = ctx.upload(ctx.get(samples_));
  ctx.put(spectra_, plans_.forward(ctx, samples, {.batch = settings_.ffts_per_block}));
}

Integrate::Integrate(sluice::Ports& ports, const Settings& settings)
    : spectra_{ports.consumes<Spectra>("spectra")},
      integration_{ports.may_produce<Integration>("integration")},
      settings_{settings} {}

// Each call may be on another stream. Sluice orders it after the one before, so the sum needs no event here.
void Integrate::produce(sluice::ProduceContext& ctx) {
  const Spectra& spectra = ctx.get(spectra_);
  if (blocks_ == 0) {
    sum_ = ctx.allocate<float>(settings_.channels());
    sluice::check(cudaMemsetAsync(sum_.data(), 0, sum_.size_bytes(), ctx.stream()), "clearing the sum");
  }
  ctx.use(sum_);
  add_power(ctx.stream(), spectra.data(), settings_.ffts_per_block, sum_.size(), sum_.data());

  if (++blocks_ == settings_.blocks_per_integration) {
    blocks_ = 0;
    ctx.put(integration_, ctx.download(sum_));
  }
}

Preview::Preview(sluice::Ports& ports, const Settings& settings)
    : spectra_{ports.consumes<Spectra>("spectra")},
      preview_{ports.may_produce<HostSpectra>("preview")},
      settings_{settings} {
  ports.set_options({.inherit = false});  // The block's own stream is for the sum.
}

void Preview::produce(sluice::ProduceContext& ctx) const {
  if (ctx.frame() % settings_.blocks_per_preview == 0) ctx.put(preview_, ctx.download(ctx.get(spectra_)));
}

}  // namespace spectrometer
