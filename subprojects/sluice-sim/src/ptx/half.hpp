// The 16-bit float formats. Their arithmetic is done in double precision and rounded once.
#pragma once

#include <cstdint>

namespace sluice::sim::ptx {

struct HalfFormat {
  int fraction_bits;
  int bias;

  [[nodiscard]] double widen(std::uint16_t bits) const;
  /// `rounding` is one of <cfenv>'s modes.
  [[nodiscard]] std::uint16_t narrow(double value, int rounding) const;
};

inline constexpr HalfFormat f16_format{10, 15};
inline constexpr HalfFormat bf16_format{7, 127};

/// `a * b + c` for widened halves, rounded to odd so that narrowing it rounds as if only once.
double half_fma(double a, double b, double c);

}  // namespace sluice::sim::ptx
