#pragma once

#include <utility>

#include <sluice/fft.hpp>
#include <sluice/kernels/reduce.cuh>
#include <sluice/kernels/window.cuh>
#include <sluice/pipeline/producer.hpp>
#include <sluice/runtime/constant.hpp>

#include "products.cuh"

namespace matched_filter {

/// Interpolates a one-sided spectrum at `count` frequencies that are `spacing` bins apart, and inverts it.
static __global__ void invert_noise(const double* power, std::size_t bins, double spacing, double gain,
                                    double* weights, std::size_t count) {
  const std::size_t last = bins - 1;
  const auto one_sided = [&](std::size_t bin) {
    return bin == 0 || bin == last ? power[bin] : 2 * power[bin];
  };
  for (const std::size_t k : kernels::grid_columns(count)) {
    const double position = fmin(k * spacing, static_cast<double>(last));
    const std::size_t below = min(static_cast<std::size_t>(position), last - 1);
    const double past = position - below;
    weights[k] = gain / ((1 - past) * one_sided(below) + past * one_sided(below + 1));
  }
}

/// Estimates the noise spectrum S by Welch's method. Its product weighs each frequency of the signal's FFT by
/// 1 / (S * rate * length), a factor that takes in all the normalising that the later sums need.
class Noise final : public sluice::GlobalProducer {
 public:
  Noise(sluice::Ports& ports, sluice::Runtime& runtime, sluice::FftPlanPool& plans, std::size_t segment)
      : samples_{ports.consumes<Reals>("samples")},
        weights_{ports.produces<Reals>("weights")},
        plans_{plans},
        segment_{segment},
        window_{runtime, "Blackman window", [segment](sluice::Context& ctx) {
                  return kernels::make_window<double>(ctx, Window{}, segment);
                }} {
    ports.set_options({.replayable = true});
    for (std::size_t i = 0; i < segment; ++i) {
      window_power_ += kernels::power(kernels::window_sample(Window{}, i, segment));
    }
  }

 private:
  using Window = kernels::Blackman;

  void produce(sluice::ProduceContext& ctx) const override {
    const Reals& samples = ctx.get(samples_);  // The first to read the upload takes over its stream.
    const Reals segments = kernels::apply_window(ctx, samples, ctx.get(window_), segment_ / 2);
    const std::size_t count = segments.size() / segment_;
    const Reals noise = kernels::mean_power(ctx, plans_.forward(ctx, segments, {.batch = count}), count);

    const auto length = static_cast<double>(samples.size());
    Reals weights = ctx.allocate<double>(samples.size() / 2 + 1);
    invert_noise<<<kernels::grid_for(weights.size()), kernels::block_size, 0, ctx.stream()>>>(
        noise.data(), noise.size(), segment_ / length, window_power_ / length, weights.data(),
        weights.size());
    ctx.put(weights_, std::move(weights));
  }

  sluice::In<Reals> samples_;
  sluice::Out<Reals> weights_;
  sluice::FftPlanPool& plans_;
  std::size_t segment_;
  sluice::Constant<Reals> window_;
  double window_power_ = 0;
};

}  // namespace matched_filter
