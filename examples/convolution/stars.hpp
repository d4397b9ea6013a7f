#pragma once

#include <sluice/fft.hpp>
#include <sluice/sluice.hpp>

namespace stars {

using Image = sluice::SharedArray<float, 2>;

struct Peak {
  float height;
  unsigned y;
  unsigned x;
};

/// The image convolved with a filter whose sides are odd. It has the image's shape, and takes all beyond the
/// image's edges for 0.
Image convolve(sluice::Context& ctx, sluice::FftPlanPool& plans, const Image& image, const Image& filter);

/// One entry for each pixel. Its height is 0 unless the pixel is higher than all its neighbours.
sluice::Buffer<Peak> find_peaks(sluice::Context& ctx, const Image& image);

/// Sorts the peaks, the highest first.
void rank(sluice::Context& ctx, sluice::Buffer<Peak>& peaks);

}  // namespace stars
