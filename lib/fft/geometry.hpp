#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <sluice/fft/fft_shape.hpp>
#include <sluice/memory/detail/array_layout.hpp>

namespace sluice::fft {

/// One side of a shape, with every default filled in. Steps and sizes count elements.
struct Side {
  /// The batch and then three axes, of which a lower rank leaves the first ones at 1.
  static constexpr std::size_t axes = 4;

  std::array<std::int64_t, axes> counts{1, 1, 1, 1};
  std::array<std::int64_t, axes> embedding{1, 1, 1, 1};
  std::array<std::int64_t, axes> steps{};
  std::size_t element_bytes = 0;
  bool real = false;
  std::size_t size = 0;  ///< From the first element to the last.

  [[nodiscard]] std::size_t bytes() const noexcept { return size * element_bytes; }
  [[nodiscard]] detail::ArrayLayout layout() const noexcept;
};

/// A shape that has passed its checks.
struct Geometry {
  /// Throws Error, naming the shape and its fault.
  explicit Geometry(const FftShape& shape);

  Side input;
  Side output;
  double points = 1;  ///< Of one transform.
};

/// "double-precision R2C FFT of 4x8, batch 2".
[[nodiscard]] std::string describe(const FftShape& shape);

/// Throws an invalid_argument Error about `shape`.
[[noreturn]] void refuse(const FftShape& shape, std::string_view why);

}  // namespace sluice::fft
