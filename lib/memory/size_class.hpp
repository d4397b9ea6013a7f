#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

namespace sluice::detail {

/// Cached blocks come in eight sizes for each power of two, so rounding wastes at most an eighth.
struct SizeClass {
  static constexpr unsigned step_bits = 3;
  static constexpr unsigned smallest_bits = 8;
  static constexpr unsigned largest_bits = 48;
  static constexpr std::size_t largest = std::size_t{1} << largest_bits;
  static constexpr unsigned count = ((largest_bits - smallest_bits) << step_bits) + 1;

  /// For 1 to `largest` bytes.
  static constexpr SizeClass of(std::size_t bytes) noexcept {
    const std::size_t last = std::max(bytes, std::size_t{1} << smallest_bits) - 1;
    const unsigned shift = static_cast<unsigned>(std::bit_width(last)) - 1 - step_bits;
    const std::size_t steps = (last >> shift) + 1;
    return {
        static_cast<unsigned>((shift << step_bits) + steps) - ((smallest_bits - step_bits + 1) << step_bits),
        steps << shift};
  }

  unsigned index;
  std::size_t bytes;
};

static_assert(SizeClass::of(1).index == 0 && SizeClass::of(256).bytes == 256);
static_assert(SizeClass::of(257).index == 1 && SizeClass::of(257).bytes == 288);
static_assert(SizeClass::of(SizeClass::largest).index == SizeClass::count - 1);

}  // namespace sluice::detail
