#include <thrust/sort.h>

#include <sluice/kernels/grid.cuh>
#include <sluice/mdspan.hpp>
#include <sluice/thrust.hpp>

#include "stars.hpp"

namespace stars {
namespace {

using sluice::kernels::block_size;
using sluice::kernels::grid_columns;
using sluice::kernels::grid_for;
using sluice::kernels::grid_rows;

__global__ void multiply(cuda::std::span<float2> spectrum, cuda::std::span<const float2> response) {
  for (const std::size_t i : grid_columns(spectrum.size())) {
    const float2 a = spectrum[i];
    const float2 b = response[i];
    spectrum[i] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
  }
}

__global__ void mark_peaks(sluice::Mdspan<const float, 2> image, sluice::Mdspan<Peak, 2> peaks) {
  for (const std::size_t y : grid_rows(image.extent(0))) {
    for (const std::size_t x : grid_columns(image.extent(1))) {
      int as_high = 0;
      for (std::size_t v = y == 0 ? 0 : y - 1; v <= y + 1 && v < image.extent(0); ++v) {
        for (std::size_t u = x == 0 ? 0 : x - 1; u <= x + 1 && u < image.extent(1); ++u) {
          as_high += image(v, u) >= image(y, x) ? 1 : 0;
        }
      }
      peaks(y, x) = {as_high == 1 ? image(y, x) : 0, static_cast<unsigned>(y), static_cast<unsigned>(x)};
    }
  }
}

struct Higher {
  __host__ __device__ bool operator()(const Peak& a, const Peak& b) const { return a.height > b.height; }
};

}  // namespace

Image convolve(sluice::Context& ctx, sluice::FftPlanPool& plans, const Image& image, const Image& filter) {
  // An FFT wraps around, so both are padded with room for the filter's reach.
  const sluice::Shape padded{image.shape()[0] + filter.shape()[0] - 1,
                             image.shape()[1] + filter.shape()[1] - 1};
  const auto spectrum_of = [&](const Image& part) {
    auto canvas = ctx.zeros<float>(padded);
    ctx.copy(part, canvas.region({0, 0}, part.shape()));
    return plans.forward(ctx, canvas);
  };
  auto spectrum = spectrum_of(image);
  const auto response = spectrum_of(filter);
  multiply<<<grid_for(spectrum.size()), block_size, 0, ctx.stream()>>>(span_of(spectrum.flat()),
                                                                       span_of(response.flat()));
  const auto full = plans.inverse_real(ctx, spectrum, {.length = padded[1]});
  return full.region({filter.shape()[0] / 2, filter.shape()[1] / 2}, image.shape());
}

sluice::Buffer<Peak> find_peaks(sluice::Context& ctx, const Image& image) {
  ctx.use(image);
  auto peaks = ctx.allocate<Peak>(image.shape());
  const dim3 grid = grid_for(image.shape()[1], image.shape()[0]);
  mark_peaks<<<grid, block_size, 0, ctx.stream()>>>(mdspan_of(image), mdspan_of(peaks));
  return peaks.flat();
}

void rank(sluice::Context& ctx, sluice::Buffer<Peak>& peaks) {
  ctx.use(peaks);
  thrust::sort(sluice::thrust_policy(ctx), peaks.data(), peaks.data() + peaks.size(), Higher{});
}

}  // namespace stars
