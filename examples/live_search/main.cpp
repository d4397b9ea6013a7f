// A live search for one waveform in two detectors. The pipelines are in search.cu; this file feeds and
// reports.
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <string_view>

#include <fmt/core.h>

#include "chirps.hpp"
#include "io/text.hpp"
#include "search.hpp"

namespace live_search {
namespace {

using matched_filter::printable;
using Recordings = std::array<Recording, 2>;

std::size_t whole_number(std::string_view text, std::string_view what, std::size_t least, std::size_t most) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || number < least || number > most) {
    throw std::invalid_argument{
        fmt::format("{} must be a whole number from {} to {}, not '{}'", what, least, most, text)};
  }
  return number;
}

void lose_block(Recording& recording, std::size_t rate, std::size_t second) {
  std::ranges::fill(std::span{recording.strain}.subspan(second * rate, rate),
                    std::numeric_limits<double>::quiet_NaN());
}

Findings search_and_print(std::size_t rate, const Complexes& waveform, const Recordings& recordings) {
  Findings findings = search(rate, waveform, recordings);
  for (const auto& triggers : findings.coincidences) {
    fmt::print("coincidence\n");
    for (std::size_t i = 0; i < triggers.size(); ++i) {
      fmt::print("  {}: {:.4f} s, sample {}, SNR {:.1f}\n", printable(recordings.at(i).name),
                 static_cast<double>(triggers.at(i).sample) / static_cast<double>(rate),
                 triggers.at(i).sample, triggers.at(i).snr);
    }
  }
  if (findings.coincidences.empty()) fmt::print("no coincidence\n");
  for (const Gap& gap : findings.gaps) {
    fmt::print("gap from {} s to {} s: {}\n", gap.first, gap.last + 1, printable(gap.cause));
  }
  return findings;
}

/// Hides a chirp that reaches the detectors on either side of a block's edge, and loses a block. Gives
/// whether the search finds just those.
bool search_made_up_data() {
  const matched_filter::Inputs inputs = matched_filter::make_up_inputs();
  const auto rate = static_cast<std::size_t>(inputs.rate);
  constexpr std::size_t chirp = 1;
  constexpr std::size_t lost = 40;
  const std::array<matched_filter::Match, 2> hidden{{{(25 * rate) + 3, 20}, {(25 * rate) - 4, 15}}};
  Recordings recordings{{{"first", matched_filter::make_up_signal(1, {{chirp, hidden[0]}})},
                         {"second", matched_filter::make_up_signal(2, {{chirp, hidden[1]}})}}};
  lose_block(recordings[1], rate, lost);

  const Findings findings = search_and_print(rate, inputs.templates[chirp], recordings);
  const auto is_near = [](Trigger found, matched_filter::Match match) {
    return found.sample + 2 >= match.sample && found.sample <= match.sample + 2 &&
           std::abs(found.snr - match.snr) < match.snr / 3;
  };
  return findings.coincidences.size() == 1 && std::ranges::equal(findings.coincidences[0], hidden, is_near) &&
         findings.gaps.size() == 1 && findings.gaps[0].first == lost - 2 && findings.gaps[0].last == lost + 3;
}

void search_files(std::span<char*> args) {
  const std::size_t rate = whole_number(args[0], "the rate", 256, 1 << 20);
  const auto inputs = matched_filter::open_inputs(static_cast<double>(rate), {args[1]}, {args[2], args[3]});
  const auto load = [&](const matched_filter::SignalSource& source) {
    try {
      Recording recording{source.name, source.load()};
      if (recording.strain.size() >= noise_seconds * rate) return recording;
      throw std::invalid_argument{
          fmt::format("measuring the noise takes {} s, and it is shorter", noise_seconds)};
    } catch (const std::exception& error) {
      throw std::runtime_error{source.origin + ": " + error.what()};
    }
  };
  Recordings recordings{load(inputs.signals[0]), load(inputs.signals[1])};
  const std::size_t length = recordings[0].strain.size();
  if (recordings[1].strain.size() != length) {
    throw std::invalid_argument{fmt::format("the recordings differ in length: {} and {} samples", length,
                                            recordings[1].strain.size())};
  }
  if (args.size() > 4) lose_block(recordings[1], rate, whole_number(args[4], "LOST", 0, (length / rate) - 1));
  search_and_print(rate, inputs.templates[0], recordings);
}

}  // namespace
}  // namespace live_search

int main(int argc, char** argv) try {
  if (argc == 1) return live_search::search_made_up_data() ? EXIT_SUCCESS : EXIT_FAILURE;
  if (argc != 5 && argc != 6) {
    std::fputs("usage: live_search [RATE TEMPLATE.npy FIRST.npy SECOND.npy [LOST]]\n", stderr);
    return 2;
  }
  live_search::search_files({argv + 1, argv + argc});
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(("live_search: " + matched_filter::printable(error.what()) + '\n').c_str(), stderr);
  return EXIT_FAILURE;
}
