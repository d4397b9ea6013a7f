#include "half.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

namespace sluice::sim::ptx {
namespace {

constexpr int sign_bit = 0x8000;
constexpr std::uint16_t nan_bits = 0x7fff;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

}  // namespace

double HalfFormat::widen(std::uint16_t bits) const {
  const int one = 1 << fraction_bits;
  const int exponent = (bits % sign_bit) / one;
  const int fraction = bits % one;
  double magnitude = (exponent == 0 ? fraction : one + fraction) *
                     power_of_two(std::max(exponent, 1) - bias - fraction_bits);
  if (exponent > 2 * bias) magnitude = fraction == 0 ? HUGE_VAL : NAN;
  return bits >= sign_bit ? -magnitude : magnitude;
}

std::uint16_t HalfFormat::narrow(double value, int rounding) const {
  if (std::isnan(value)) return nan_bits;
  const int sign = std::signbit(value) ? sign_bit : 0;
  const int infinity = ((2 * bias) + 1) << fraction_bits;
  if (std::isinf(value)) return static_cast<std::uint16_t>(sign + infinity);

  const bool nearest = rounding == FE_TONEAREST;
  const bool away = rounding == (sign == 0 ? FE_UPWARD : FE_DOWNWARD);
  const double magnitude = std::min(std::abs(value), power_of_two(bias + 1));
  const int exponent = std::ilogb(std::max(magnitude, power_of_two(1 - bias)));
  const double steps = magnitude * power_of_two(fraction_bits - exponent);
  double rounded = away ? std::ceil(steps) : std::floor(steps);
  if (nearest) rounded = std::nearbyint(steps);
  // The leading one of `rounded` adds the last 1 to the exponent, and a carry adds another.
  const int bits = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(rounded);
  return static_cast<std::uint16_t>(sign + std::min(bits, nearest || away ? infinity : infinity - 1));
}

double half_fma(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double error = (product - (sum - from_c)) + (c - from_c);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<std::uint64_t>(sum) % 2 == 1) return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

}  // namespace sluice::sim::ptx
