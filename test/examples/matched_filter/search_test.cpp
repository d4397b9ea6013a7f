#include "search/search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <sluice/device/devices.hpp>
#include <sluice/pipeline/pipeline.hpp>
#include <sluice_sim/control.hpp>

namespace matched_filter {
namespace {

constexpr double rate = 8;
constexpr double turn = 2 * std::numbers::pi;

Template dft(const Template& values, double sign = -1) {
  Template sums(values.size());
  for (std::size_t k = 0; k < values.size(); ++k) {
    for (std::size_t j = 0; j < values.size(); ++j)
      sums[k] += values[j] * std::polar(1.0, sign * turn * j * k / values.size());
  }
  return sums;
}

std::vector<double> welch(const Signal& signal, std::size_t segment) {
  std::vector<double> noise(segment / 2 + 1);
  double window_power = 0;  // Of all segments together, so it also averages them.
  for (std::size_t start = 0; start + segment <= signal.size(); start += segment / 2) {
    Template piece(segment);
    for (std::size_t i = 0; i < segment; ++i) {
      const double weight =
          0.42 - 0.5 * std::cos(turn * i / (segment - 1)) + 0.08 * std::cos(2 * turn * i / (segment - 1));
      piece[i] = weight * signal[start + i];
      window_power += weight * weight;
    }
    piece = dft(piece);
    for (std::size_t k = 0; k < noise.size(); ++k)
      noise[k] += std::norm(piece[k]) * (k % (segment / 2) == 0 ? 1 : 2);
  }
  for (double& value : noise) value /= rate * window_power;
  return noise;
}

Template tapered_spectrum(Template values) {
  const std::size_t last = values.size() - 1;
  for (std::size_t i = 0; i <= last; ++i) {
    const double into_taper = 16.0 * std::min(i, last - i) / last;
    values[i] *= (into_taper < 1 ? std::pow(std::sin(into_taper * turn / 4), 2) : 1) / rate;
  }
  return dft(values);
}

// The textbook's steps, with none of the device code's shortcuts.
std::vector<double> direct_snr(const Signal& signal, const Template& waveform) {
  const std::size_t length = signal.size();
  const std::size_t segment = length / rate >= 10 ? 32 : length / 8 * 2;
  const std::vector<double> noise = welch(signal, segment);
  Template product = tapered_spectrum({signal.begin(), signal.end()});
  const Template shape = tapered_spectrum(waveform);
  double variance = 0;
  for (std::size_t k = 0; k < length; ++k) {
    const double position = static_cast<double>(std::min(k, length - k) * segment) / length;
    const auto below = static_cast<std::size_t>(position);
    const double level = std::lerp(noise[below], noise[std::min(below + 1, segment / 2)], position - below);
    product[k] *= std::conj(shape[k]) / level;
    variance += std::norm(shape[k]) / level * rate / length;
  }
  product = dft(product, 1);
  std::vector<double> snr(length);
  for (std::size_t i = 0; i < length; ++i) {
    snr[(i + length / 2) % length] = std::abs(2 * rate * product[i]) / length / std::sqrt(variance);
  }
  return snr;
}

TEST_CASE("The search equals a direct computation at every sample, whatever the length, scale or device",
          "[search]") {
  const std::size_t length = GENERATE(32, 79, 80, 101);
  CAPTURE(length);
  std::mt19937_64 random{length};
  std::normal_distribution<double> normal;
  std::vector<Template> templates(2, Template(length));
  for (Template& waveform : templates)
    std::ranges::generate(waveform, [&] { return std::complex{normal(random), normal(random)}; });

  sluice::Runtime runtime{
      {.devices = sluice::inspect_machine().devices.size() > 1 ? std::vector{0, 1} : std::vector{0}}};
  sluice::FftPlanPool plans{runtime};
  sluice::KernelCache cache{runtime};
  Search search = make_search(runtime, plans, cache, templates, {.rate = rate, .keep_series = true});
  sluice::Pipeline<Signal> pipeline{runtime, std::move(search.graph)};
  const sluice_sim::ScopedReset counts;

  std::vector<std::pair<Signal, sluice::Future<sluice::Frame>>> frames;
  for (const double scale : {1.0, 1e-21, 1e-300, 1e300, -1.0, 1e6}) {
    Signal signal(length);
    std::ranges::generate(signal, [&] { return normal(random); });
    Signal scaled = signal;
    for (double& value : scaled) value *= scale;
    frames.emplace_back(signal, pipeline.submit(scaled));
  }
  for (const auto& [signal, frame] : frames) {
    for (std::size_t row = 0; row < templates.size(); ++row) {
      const std::vector<double> expected = direct_snr(signal, templates[row]);
      const double* const series = frame.get().get(*search.series).data() + row * length;
      CHECK(std::equal(expected.begin(), expected.end(), series,
                       [](double a, double b) { return std::abs(a - b) < 1e-9; }));
      const Match match = frame.get().get(search.matches).at(row);
      CHECK(expected.at(match.sample) == std::ranges::max(expected));
      CHECK(match.snr == series[match.sample]);
    }
  }
  // One complex FFT for each frame, and at most one on each device for the bank. The checking mode calls
  // the producers more often.
  if (sluice_sim::active() && std::getenv("SLUICE_CHECK") == nullptr)
    CHECK(sluice_sim::calls("cufftExecZ2Z") <= frames.size() + runtime.devices().size());
}

TEST_CASE("A long search replays all between its upload and its peak search, with the same results",
          "[search]") {
  constexpr std::size_t length = 80;
  std::mt19937_64 random{length};
  std::normal_distribution<double> normal;
  Template waveform(length);
  std::ranges::generate(waveform, [&] { return std::complex{normal(random), normal(random)}; });

  sluice::Runtime runtime{{.observe = {.check = GENERATE(false, true)}}};
  sluice::FftPlanPool plans{runtime};
  sluice::KernelCache cache{runtime};
  Search search = make_search(runtime, plans, cache, {waveform}, {.rate = rate});
  sluice::Pipeline<Signal> pipeline{runtime, std::move(search.graph), {.lanes = 2}};
  for (int i = 0; i < 8; ++i) {
    Signal signal(length);
    std::ranges::generate(signal, [&] { return normal(random); });
    const Match match = pipeline.submit(signal).get().get(search.matches).at(0);
    CHECK(std::abs(match.snr - std::ranges::max(direct_snr(signal, waveform))) < 1e-9);
  }
  const sluice::ReplayStats stats = pipeline.replay_stats().at(0);
  CHECK(stats.producers == std::vector<std::string>{"noise", "spectrum", "correlate", "normalise"});
  CHECK(stats.replayed == 6);
}

// The sizes are those of LIGO's open data: 32 s at 4096 Hz. One signal alone needs nearly 40 MB.
TEST_CASE("Eight long signals are all searched on a device of 50 MB", "[program]") {
  if (!sluice_sim::active()) SKIP("needs the simulator's controls");
  const sluice_sim::ScopedReset reset;
  sluice_sim::set_memory_size(0, 50'000'000);
  constexpr std::size_t length = 131072;
  std::mt19937_64 random{length};
  std::normal_distribution<double> normal;
  Signal signal(length);
  std::ranges::generate(signal, [&] { return normal(random); });

  sluice::Runtime runtime{{.devices = {0}}};
  sluice::FftPlanPool plans{runtime};
  sluice::KernelCache cache{runtime};
  const std::vector templates(4, Template{signal.begin(), signal.end()});
  Search search = make_search(runtime, plans, cache, templates, {.rate = 4096});
  sluice::Pipeline<Signal> pipeline{runtime, std::move(search.graph)};
  std::vector<sluice::Future<sluice::Frame>> frames(8);
  std::ranges::generate(frames, [&] { return pipeline.submit(signal); });
  for (const auto& frame : frames) CHECK(frame.get().get(search.matches).at(3).sample == length / 2);
}

}  // namespace
}  // namespace matched_filter
