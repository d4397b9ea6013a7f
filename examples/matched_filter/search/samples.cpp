#include "samples.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

#include <fmt/core.h>

namespace matched_filter {
namespace {

void check_samples(std::span<const double> values, std::size_t parts, std::size_t length) {
  if (values.size() != parts * length) {
    throw std::invalid_argument{fmt::format("wrong length: it has {} samples, but the first template has {}",
                                            values.size() / parts, length)};
  }
  const auto bad = std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
  if (bad != values.end()) {
    const auto sample = static_cast<std::size_t>(bad - values.begin()) / parts;
    throw std::invalid_argument{fmt::format("sample {} is not finite: {}", sample, *bad)};
  }
}

}  // namespace

std::size_t best_of(std::span<const Match> matches) {
  return static_cast<std::size_t>(std::ranges::max_element(matches, {}, &Match::snr) - matches.begin());
}

std::size_t segment_length(double rate) {
  if (std::isnan(rate) || rate < 2 || rate > 1e12) {
    throw std::invalid_argument{fmt::format("the rate must be from 2 to 1e12 Hz, not {}", rate)};
  }
  return static_cast<std::size_t>(std::llround(4 * rate));
}

std::size_t segment_length(double rate, std::size_t length) {
  // The weights are the inverse of the estimate. With under four segments to average, it is near zero at some
  // frequencies by chance, and pure noise then scores like a strong signal.
  const std::size_t usual = segment_length(rate);
  return length >= usual + (3 * (usual / 2)) ? usual : length / 8 * 2;
}

void check_signal(const Signal& signal, std::size_t length) {
  check_samples(signal, 1, length);
  if (std::ranges::adjacent_find(signal, std::not_equal_to{}) == signal.end()) {
    throw std::invalid_argument{"it is constant, so it has no noise to measure a match against"};
  }
}

void check_template(const Template& waveform, std::size_t length, double rate) {
  check_samples(parts_of(waveform), 2, length);
  if (length < segment_length(rate)) {
    throw std::invalid_argument{
        fmt::format("too short: it has {} samples, but measuring the noise takes 4 s, which at {} Hz is {}",
                    length, rate, segment_length(rate))};
  }
  if (constexpr std::size_t least_segment = 8; segment_length(rate, length) < least_segment) {
    throw std::invalid_argument{
        fmt::format("too short: it has {} samples, but measuring the noise takes 10 s or {} samples", length,
                    4 * least_segment)};
  }
  // The taper removes the first and the last sample.
  if (std::all_of(waveform.begin() + 1, waveform.end() - 1, [](auto value) { return value == 0.0; })) {
    throw std::invalid_argument{"it is all zeros"};
  }
}

void copy_rescaled(std::span<const double> from, double* to) {
  double largest = 0;
  for (const double value : from) largest = std::max(largest, std::abs(value));
  std::ranges::transform(from, to, [largest](double value) { return value / largest; });
}

std::span<const double> parts_of(const Template& waveform) {
  return {reinterpret_cast<const double*>(waveform.data()), 2 * waveform.size()};
}

}  // namespace matched_filter
