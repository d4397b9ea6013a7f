#pragma once

#include <utility>

#include <sluice/kernels/reduce.cuh>
#include <sluice/pipeline/producer.hpp>

#include "bank.cuh"

namespace matched_filter {

/// What one frequency adds to the variance of a template's correlation with noise.
struct WeightedPower {
  const double2* templates;
  const double* weights;
  std::size_t length;

  __device__ double operator()(std::size_t row, std::size_t k) const {
    return kernels::power(templates[row * length + k]) * weights[min(k, length - k)];
  }
};

static __global__ void divide_by_sigma(const double2* correlation, const double* variances, double* snr,
                                       std::size_t count, std::size_t length) {
  for (const std::size_t row : kernels::grid_rows(count)) {
    for (const std::size_t sample : kernels::grid_columns(length)) {
      // At a lag of 0 the merger is at the middle sample.
      const std::size_t lag = sample < length / 2 ? sample + length - length / 2 : sample - length / 2;
      snr[row * length + sample] = 2 * sqrt(kernels::power(correlation[row * length + lag]) / variances[row]);
    }
  }
}

/// Turns each correlation into a signal-to-noise ratio, by the sample at which the merger would be.
class Normalise final : public sluice::GlobalProducer {
 public:
  Normalise(sluice::Ports& ports, Bank bank)
      : correlation_{ports.consumes<Complexes>("correlation")},
        weights_{ports.consumes<Reals>("weights")},
        snr_{ports.produces<Reals>("snr")},
        bank_{std::move(bank)} {
    ports.set_options({.replayable = true});
  }

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Complexes& correlation = ctx.get(correlation_);
    const WeightedPower term{ctx.get(bank_.spectra).data(), ctx.get(weights_).data(), bank_.length};
    const Reals variances = kernels::reduce_rows(ctx, bank_.count, bank_.length, term, 0.0, kernels::Sum{});
    Reals snr = ctx.allocate<double>(correlation.size());
    divide_by_sigma<<<kernels::grid_for(bank_.length, bank_.count), kernels::block_size, 0, ctx.stream()>>>(
        correlation.data(), variances.data(), snr.data(), bank_.count, bank_.length);
    ctx.put(snr_, std::move(snr));
  }

  sluice::In<Complexes> correlation_;
  sluice::In<Reals> weights_;
  sluice::Out<Reals> snr_;
  Bank bank_;
};

}  // namespace matched_filter
