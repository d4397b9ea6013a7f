#pragma once

#include <string>
#include <utility>

#include <sluice/jit.hpp>
#include <sluice/pipeline/producer.hpp>

#include "bank.cuh"

namespace matched_filter {

// Compiled at run time, when the sizes are known and can be constants.
constexpr const char* correlate_source = R"(
__global__ void correlate(const double2* spectrum, const double* weights, const double2* bank, double2* out) {
  for (size_t k = size_t{blockIdx.x} * blockDim.x + threadIdx.x; k < LENGTH; k += gridDim.x * blockDim.x) {
    // A negative frequency of a real signal is the conjugate of the positive one.
    const bool negative = k > LENGTH / 2;
    const size_t bin = negative ? LENGTH - k : k;
    const double2 value = spectrum[bin];
    const double re = value.x * weights[bin];
    const double im = (negative ? -value.y : value.y) * weights[bin];
    for (size_t row = 0; row < TEMPLATES; ++row) {
      const double2 h = bank[row * LENGTH + k];
      out[row * LENGTH + k] = {re * h.x + im * h.y, im * h.x - re * h.y};
    }
  }
})";

/// Joins the two branches: correlates the noise-weighted signal with every template, at every lag.
class Correlate final : public sluice::GlobalProducer {
 public:
  Correlate(sluice::Ports& ports, sluice::FftPlanPool& plans, sluice::KernelCache& cache, const Bank& bank)
      : weights_{ports.consumes<Reals>("weights")},
        spectrum_{ports.consumes<Complexes>("spectrum")},
        correlation_{ports.produces<Complexes>("correlation")},
        plans_{plans},
        cache_{cache},
        bank_{bank},
        source_{correlate_source,
                {.name = "correlate.cu",
                 .flags = {"-DLENGTH=" + std::to_string(bank.length),
                           "-DTEMPLATES=" + std::to_string(bank.count)}}} {
    ports.set_options({.replayable = true});
  }

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Reals& weights = ctx.get(weights_);        // Goes on with the stream of one branch,
    const Complexes& spectrum = ctx.get(spectrum_);  // and makes it wait for the other.
    const Complexes& templates = ctx.get(bank_.spectra);
    Complexes correlation = ctx.allocate<double2>(templates.size());

    const sluice::LaunchShape threads{kernels::grid_for(bank_.length), kernels::block_size};
    cache_.get(ctx, source_, "correlate")
        .launch(ctx, threads, spectrum.data(), weights.data(), templates.data(), correlation.data());

    const sluice::FftShape shape{.extents = bank_.length,
                                 .batch = bank_.count,
                                 .precision = sluice::FftPrecision::float64,
                                 .in_place = true};
    plans_.inverse(ctx, shape, correlation,
                   sluice::FftNorm::forward);  // The weights have divided by the length.
    ctx.put(correlation_, std::move(correlation));
  }

  sluice::In<Reals> weights_;
  sluice::In<Complexes> spectrum_;
  sluice::Out<Complexes> correlation_;
  sluice::FftPlanPool& plans_;
  sluice::KernelCache& cache_;
  Bank bank_;
  sluice::KernelSource source_;
};

}  // namespace matched_filter
