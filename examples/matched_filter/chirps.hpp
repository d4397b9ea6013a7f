#pragma once

#include <cstdint>

#include "io/inputs.hpp"

namespace matched_filter {

/// A bank of three chirps, and six signals of noise and mains hum, all but one with a chirp hidden in it.
/// Each signal depends only on the seed.
[[nodiscard]] Inputs make_up_inputs(std::uint64_t seed = 1);

/// One such signal, with any chirp of that bank at any place.
[[nodiscard]] Signal make_up_signal(std::uint64_t seed, const std::optional<Hidden>& hidden);

}  // namespace matched_filter
