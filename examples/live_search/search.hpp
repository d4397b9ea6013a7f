#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "filters.hpp"

namespace live_search {

/// What a detector recorded. A sample that is not finite is missing.
struct Recording {
  std::string name;
  std::vector<double> strain;
};

/// The best match of one second in one detector.
struct Trigger {
  std::size_t sample;
  double snr;
};

/// Seconds that could not be searched.
struct Gap {
  std::size_t first;
  std::size_t last;
  std::string cause;
};

struct Findings {
  std::vector<std::array<Trigger, 2>> coincidences;
  std::vector<Gap> gaps;
};

/// The noise is measured beforehand, on this many seconds at the start of a recording.
inline constexpr std::size_t noise_seconds = 16;

/// Plays two recordings of equal length through the search, a second at a time.
[[nodiscard]] Findings search(std::size_t rate, const Complexes& waveform,
                              const std::array<Recording, 2>& recordings);

}  // namespace live_search
