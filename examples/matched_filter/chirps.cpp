#include "chirps.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <random>

namespace matched_filter {
namespace {

constexpr double rate = 1024;
constexpr std::size_t length = 65536;
constexpr std::size_t signal_count = 6;
constexpr double turn = 2 * std::numbers::pi;

struct Chirp {
  const char* name;
  double seconds;     ///< From when it fades in to the merger.
  double last_hertz;  ///< At the merger.
};

constexpr std::array bank{Chirp{"light", 3, 400}, Chirp{"medium", 1, 330}, Chirp{"heavy", 0.3, 260}};

// As for two bodies that spiral in, the frequency goes as the time left to the power of -3/8, and the
// amplitude as the power of -1/4. After the merger it rings down.
Template make_template(const Chirp& chirp) {
  const double time_scale = chirp.seconds / 100;
  Template waveform(length);
  for (std::size_t i = 0; i < length; ++i) {
    const double left = (static_cast<double>(length) / 2 - static_cast<double>(i)) / rate;
    const double age = 1 + std::max(left, 0.0) / time_scale;
    const double cycles = left > 0 ? 1.6 * time_scale * (std::pow(age, 5.0 / 8) - 1) : left;
    const double fade =
        left > 0 ? std::clamp(4 * (1 - left / chirp.seconds), 0.0, 1.0) : std::exp(200 * left);
    waveform[i] = std::polar(fade * std::pow(age, -0.25), -turn * chirp.last_hertz * cycles);
  }
  return waveform;
}

}  // namespace

Signal make_up_signal(std::uint64_t seed, const std::optional<Hidden>& hidden) {
  std::mt19937_64 random{seed};
  std::normal_distribution<double> noise;
  Signal signal(length);
  for (std::size_t i = 0; i < length; ++i) signal[i] = noise(random) + 5 * std::sin(turn * 50 * i / rate);
  if (!hidden) return signal;

  // In white noise of variance 1, a waveform's signal-to-noise ratio is its norm.
  const Template waveform = make_template(bank.at(hidden->template_index));
  double energy = 0;
  for (const auto value : waveform) energy += value.real() * value.real();
  const auto gain = std::polar(hidden->match.snr / std::sqrt(energy), noise(random));
  for (std::size_t i = 0; i < length; ++i) {
    signal[(i + length / 2 + hidden->match.sample) % length] += (gain * waveform[i]).real();
  }
  return signal;
}

Inputs make_up_inputs(std::uint64_t seed) {
  Inputs inputs;
  inputs.rate = rate;
  inputs.made_up = true;
  for (const Chirp& chirp : bank) {
    inputs.template_names.emplace_back(chirp.name);
    inputs.templates.push_back(make_template(chirp));
  }
  std::mt19937_64 random{seed};
  for (std::size_t i = 0; i < signal_count; ++i) {
    std::optional<Hidden> hidden;
    // Away from the ends, which the search tapers.
    const std::size_t sample = length / 8 + random() % (length * 3 / 4);
    if (i + 1 < signal_count) hidden = {i % bank.size(), {sample, 20 - 2.0 * i}};
    const std::string name = "noise-" + std::to_string(i + 1);
    inputs.signals.push_back(
        {name, name, [own = random(), hidden] { return make_up_signal(own, hidden); }, hidden});
  }
  return inputs;
}

}  // namespace matched_filter
