#pragma once

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/runtime/runtime.hpp>

namespace live_search {

using Complexes = std::vector<std::complex<double>>;

/// The layout of both overlap-save steps. A block is one second, and each step makes one block from several.
struct Layout {
  static constexpr std::size_t whitening_blocks = 4;
  static constexpr std::size_t matching_blocks = 3;
  /// The match that begins with block n searches second n + delay.
  static constexpr std::size_t delay = 3;

  /// Each search reaches this far into the seconds beside it, so that no peak is cut in two.
  [[nodiscard]] std::size_t margin() const { return rate / 16; }
  /// The whitening filter's reach to either side, and so the samples that overlap-save leaves out there.
  [[nodiscard]] std::size_t reach() const { return (whitening_blocks - 1) * rate / 2; }
  /// The template's samples before and after the merger.
  [[nodiscard]] std::size_t before() const { return (delay * rate) - reach() - margin(); }
  [[nodiscard]] std::size_t after() const {
    return ((matching_blocks - 1) * rate) - (2 * margin()) - before();
  }

  std::size_t rate;
};

/// One detector's two frequency responses.
struct Filters {
  Complexes whitening;  ///< It leaves white noise of variance 1. It has the bins of a real transform.
  Complexes matching;   ///< The magnitude of what it gives is the signal-to-noise ratio.
};

/// Measures the noise in `strain`, and fits the filters to it. `waveform` has its merger in the middle, and
/// is at least as long as a window for whitening. Blocks, and throws if the noise cannot be measured.
[[nodiscard]] Filters design_filters(sluice::Runtime& runtime, sluice::FftPlanPool& plans, Layout layout,
                                     std::span<const double> strain, const Complexes& waveform);

}  // namespace live_search
