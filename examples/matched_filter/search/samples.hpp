#pragma once

// The search's input and output, as the host has them.

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

namespace matched_filter {

using Signal = std::vector<double>;

/// A waveform's two polarisations, as real and imaginary parts, with the merger at the middle sample.
using Template = std::vector<std::complex<double>>;

/// Where one template fits one signal best.
struct Match {
  std::size_t sample;
  double snr;
};

/// The index of the highest ratio.
[[nodiscard]] std::size_t best_of(std::span<const Match> matches);

/// How many samples go into each segment of the noise estimate: four seconds' worth. Throws
/// std::invalid_argument unless `rate`, in hertz, is from 2 to 1e12.
[[nodiscard]] std::size_t segment_length(double rate);

/// The same for signals of `length` samples. Under 10 s it is a quarter of the signal, to have enough
/// segments.
[[nodiscard]] std::size_t segment_length(double rate, std::size_t length);

/// These throw std::invalid_argument, saying why the samples cannot be searched. A template sets the `length`
/// that everything else must have.
void check_signal(const Signal& signal, std::size_t length);
void check_template(const Template& waveform, std::size_t length, double rate);

/// Copies finite values, scaled to a largest magnitude near 1. The result of the search does not depend on
/// their scale, and this way no square overflows or vanishes, whatever their unit.
void copy_rescaled(std::span<const double> from, double* to);

/// Real and imaginary parts in turn.
[[nodiscard]] std::span<const double> parts_of(const Template& waveform);

}  // namespace matched_filter
