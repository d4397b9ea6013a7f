#include <stdexcept>

#include <sluice/fft.hpp>

#include "given.hpp"

namespace docs {

void packed_fft(sluice::Runtime& runtime, const Product& samples) {
  sluice::FftPlanPool plans{runtime};
  auto spectrum = runtime.enqueue([&](sluice::Context& ctx) { return plans.forward(ctx, ctx.get(samples)); });
}

void array_fft(sluice::Context& ctx, sluice::FftPlanPool& plans, sluice::Array<float, 2>& image) {
  const auto spectrum = plans.forward(ctx, image.region({16, 16}, {256, 256}));  // Every axis.
  const auto by_column = plans.forward(ctx, image, {.axes = 0});
  plans.inverse_real(ctx, spectrum, image.region({16, 16}, {256, 256}));  // Into an existing view.
}

void strided_fft(sluice::Context& ctx, sluice::FftPlanPool& plans, const sluice::Buffer<float>& channels) {
  // Three interleaved channels in, three packed spectra out.
  const sluice::FftShape shape{
      .extents = 1024, .batch = 3, .type = sluice::FftType::r2c, .input = {.stride = 3, .distance = 1}};
  auto spectra = ctx.allocate<float2>(shape.output_size());
  plans.forward(ctx, shape, channels, spectra);
}

void raw_fft(sluice::Context& ctx, sluice::FftPlanPool& plans, float2* row) {
  const sluice::FftLease plan = plans.lease(ctx, {.extents = 1024, .in_place = true});
  const cufftResult result = cufftExecC2C(plan.handle(), row, row, CUFFT_FORWARD);
  if (result != CUFFT_SUCCESS) throw std::runtime_error{"the FFT failed"};
}

}  // namespace docs
