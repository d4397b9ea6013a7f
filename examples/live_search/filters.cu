// The filters are designed once, before any block arrives, so this is plain host code around a few
// transforms.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <sluice/kernels/window.cuh>

#include "filters.hpp"

namespace live_search {
namespace {

namespace kernels = sluice::kernels;

class Fourier {
 public:
  Fourier(sluice::Runtime& runtime, sluice::FftPlanPool& plans) : runtime_{runtime}, plans_{plans} {}

  Complexes forward(const Complexes& values) const { return transform(values, false); }
  Complexes inverse(const Complexes& values) const { return transform(values, true); }

 private:
  Complexes transform(const Complexes& values, bool inverse) const {
    const auto result = runtime_.enqueue([&](sluice::Context& ctx) {
      const auto input = ctx.upload(reinterpret_cast<const double2*>(values.data()), values.size());
      return ctx.download(inverse ? plans_.inverse(ctx, input) : plans_.forward(ctx, input));
    });
    Complexes transformed;
    for (const double2 value : result.get()) transformed.emplace_back(value.x, value.y);
    return transformed;
  }

  sluice::Runtime& runtime_;
  sluice::FftPlanPool& plans_;
};

/// The noise's power at each frequency, by Welch's method. Segments that have missing samples are left out.
std::vector<double> measure_noise(const Fourier& fourier, std::span<const double> strain,
                                  std::size_t length) {
  std::vector<double> power(length);
  double weight = 0;
  std::size_t segments = 0;
  for (; strain.size() >= length; strain = strain.subspan(length / 2)) {
    if (!std::ranges::all_of(strain.first(length), [](double value) { return std::isfinite(value); }))
      continue;
    Complexes segment(length);
    for (std::size_t i = 0; i < length; ++i) {
      const double window = kernels::window_sample(kernels::Blackman{}, i, length);
      segment[i] = window * strain[i];
      weight += window * window;
    }
    segment = fourier.forward(segment);
    for (std::size_t k = 0; k < length; ++k) power[k] += std::norm(segment[k]);
    ++segments;
  }
  if (segments < 4)
    throw std::invalid_argument{"its beginning has too few finite samples to measure the noise"};
  for (double& bin : power) {
    bin /= weight;
    if (!std::isnormal(bin)) throw std::invalid_argument{"it has no noise at some frequencies"};
  }
  return power;
}

// Overlap-save is exact only for a filter that is short enough, so its impulse response is tapered off.
Complexes design_whitening(const Fourier& fourier, Layout layout, const std::vector<double>& noise) {
  Complexes response;
  for (const double power : noise) response.emplace_back(1 / std::sqrt(power));
  Complexes taps = fourier.inverse(response);
  for (std::size_t i = 0; i < taps.size(); ++i) {
    const double away =
        static_cast<double>(std::min(i, taps.size() - i)) / static_cast<double>(layout.reach());
    taps[i] *= away < 1 ? kernels::Hann{}((1 - away) / 2) : 0;
  }
  return fourier.forward(taps);
}

Complexes design_matching(const Fourier& fourier, Layout layout, const Complexes& whitening,
                          const Complexes& waveform) {
  const std::size_t length = whitening.size();
  Complexes white(length);
  for (std::size_t i = 0; i < length; ++i) {
    white[i] = waveform[(waveform.size() / 2) - (length / 2) + i] *
               kernels::window_sample(kernels::Tukey{0.25}, i, length);
  }
  white = fourier.forward(white);
  for (std::size_t k = 0; k < length; ++k) white[k] *= whitening[k];
  white = fourier.inverse(white);

  Complexes taps(Layout::matching_blocks * layout.rate);
  double energy = 0;
  for (std::size_t i = 0; i <= layout.before() + layout.after(); ++i) {
    taps[i] = white[(length / 2) - layout.before() + i];
    energy += std::norm(taps[i]);
  }
  if (!std::isnormal(energy)) throw std::invalid_argument{"the template has no signal around its middle"};
  Complexes response = fourier.forward(taps);
  for (auto& bin : response) bin = std::conj(bin) / std::sqrt(energy / 2);
  return response;
}

}  // namespace

Filters design_filters(sluice::Runtime& runtime, sluice::FftPlanPool& plans, Layout layout,
                       std::span<const double> strain, const Complexes& waveform) {
  const Fourier fourier{runtime, plans};
  const std::size_t length = Layout::whitening_blocks * layout.rate;
  Filters filters;
  filters.whitening = design_whitening(fourier, layout, measure_noise(fourier, strain, length));
  filters.matching = design_matching(fourier, layout, filters.whitening, waveform);
  filters.whitening.resize((length / 2) + 1);
  return filters;
}

}  // namespace live_search
