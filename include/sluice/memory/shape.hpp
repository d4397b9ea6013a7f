#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include <sluice/memory/detail/array_layout.hpp>

namespace sluice {

/// One number for each axis of an array, outermost first: `Shape{480, 640}`. It also serves for positions and
/// strides. A plain value, checked where it is used.
template <std::size_t Rank>
struct Shape : std::array<std::size_t, Rank> {
  static_assert(Rank >= 1 && Rank <= detail::ArrayLayout::max_rank, "an array has one to four axes");

  constexpr Shape() noexcept : std::array<std::size_t, Rank>{} {}
  template <std::integral... Numbers>
    requires(sizeof...(Numbers) == Rank)
  constexpr Shape(Numbers... numbers) noexcept
      : std::array<std::size_t, Rank>{static_cast<std::size_t>(numbers)...} {}

  /// The number of elements in an array of this shape. Throws Error if that overflows.
  [[nodiscard]] std::size_t count() const { return detail::ArrayLayout::packed(*this).count(); }
};

template <std::integral... Numbers>
Shape(Numbers...) -> Shape<sizeof...(Numbers)>;

}  // namespace sluice
