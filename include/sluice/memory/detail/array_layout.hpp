#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include <sluice/core/export.hpp>

namespace sluice::detail {

/// Where an array's elements lie, whatever their type and rank. Strides count elements. A function that
/// makes a layout throws Error if its numbers are out of range, so that no sum or product of them overflows.
struct SLUICE_API ArrayLayout {
  static constexpr std::size_t max_rank = 4;
  using Numbers = std::span<const std::size_t>;

  [[nodiscard]] static ArrayLayout packed(Numbers shape);
  [[nodiscard]] static ArrayLayout pitched(Numbers shape, std::size_t row_axis, std::size_t element_bytes);
  [[nodiscard]] static ArrayLayout strided(Numbers shape, Numbers steps);

  [[nodiscard]] Numbers shape() const noexcept { return {extents.data(), rank}; }
  /// The number of elements.
  [[nodiscard]] std::size_t count() const noexcept;
  /// The number of elements from the first to the last, the gaps included.
  [[nodiscard]] std::size_t span() const noexcept;
  /// Whether the elements are in row-major order with no gaps.
  [[nodiscard]] bool is_packed() const noexcept;
  /// Whether the axes nest in some order, which proves that no two indices lead to the same element.
  [[nodiscard]] bool is_nested() const noexcept;

  /// Throw Error unless a buffer of `available` elements is exactly as long as the span, or at least as long.
  void require_exactly(std::size_t available) const;
  void require_within(std::size_t available) const;
  void require_packed() const;
  /// Throws Error unless the array can be written.
  void require_nested() const;

  /// These two turn the layout into that of a view, and give the offset of the view's first element.
  std::size_t narrow(Numbers start, Numbers shape);
  std::size_t select(std::size_t axis, std::size_t index);
  [[nodiscard]] ArrayLayout permuted(Numbers order) const;

  std::size_t rank = 1;
  std::array<std::size_t, max_rank> extents{};
  std::array<std::size_t, max_rank> strides{};
};

/// A shape, a position or strides as a user would write them: "{480, 640}". A number that was negative
/// before its conversion to std::size_t is shown so.
[[nodiscard]] SLUICE_API std::string in_braces(ArrayLayout::Numbers numbers);

}  // namespace sluice::detail
