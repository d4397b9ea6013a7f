#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <sluice/core/export.hpp>

namespace sluice {

enum class FftType : std::uint8_t { c2c, r2c, c2r };
enum class FftPrecision : std::uint8_t { float32, float64 };

/// Which direction divides by the number of points, as in NumPy. `ortho` divides both by its square root.
enum class FftNorm : std::uint8_t { backward, ortho, forward };

/// Up to three lengths, outermost first: `1024` or `{480, 640}`. A plain value.
class SLUICE_API FftExtents {
 public:
  static constexpr std::size_t max_rank = 3;

  constexpr FftExtents() = default;
  template <std::integral... Lengths>
    requires(sizeof...(Lengths) >= 1 && sizeof...(Lengths) <= max_rank)
  constexpr FftExtents(Lengths... lengths) noexcept
      : lengths_{static_cast<std::int64_t>(lengths)...}, rank_{sizeof...(Lengths)} {}
  /// For a rank known only at run time. Throws Error if there are too many.
  explicit FftExtents(std::span<const std::int64_t> lengths);

  [[nodiscard]] constexpr std::size_t rank() const noexcept { return rank_; }
  /// 0 for an axis past the rank.
  [[nodiscard]] constexpr std::int64_t operator[](std::size_t axis) const noexcept {
    return axis < max_rank ? lengths_[axis] : 0;
  }

  friend constexpr bool operator==(const FftExtents& a, const FftExtents& b) noexcept {
    return a.rank_ == b.rank_ && (a.rank_ == 0 || (a[0] == b[0] && a[1] == b[1] && a[2] == b[2]));
  }

 private:
  std::array<std::int64_t, max_rank> lengths_{};
  std::size_t rank_ = 0;
};

/// Some of an array's axes, as NumPy takes them: `1` or `{0, -1}`, where -1 is the last. A plain value.
class SLUICE_API FftAxes {
 public:
  static constexpr std::size_t max_size = 4;

  constexpr FftAxes() = default;
  template <std::integral... Axes>
    requires(sizeof...(Axes) >= 1 && sizeof...(Axes) <= max_size)
  constexpr FftAxes(Axes... axes) noexcept
      : axes_{static_cast<std::int64_t>(axes)...}, size_{sizeof...(Axes)} {}
  /// For a number of axes known only at run time. Throws Error if there are too many.
  explicit FftAxes(std::span<const std::int64_t> axes);

  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr std::int64_t operator[](std::size_t index) const noexcept { return axes_[index]; }

 private:
  std::array<std::int64_t, max_size> axes_{};
  std::size_t size_ = 0;
};

/// Where one side of a transform lies, counted in that side's elements. Point (x, y) of transform b is at
/// `b * distance + (x * embedding[1] + y) * stride`. By default everything is packed.
struct FftLayout {
  /// The extents of the larger array in whose corner the data lies. Empty means the data's own extents, which
  /// are padded if the transform is real and in place.
  FftExtents embedding{};
  std::size_t stride = 1;
  /// 0 means that each transform starts where the last one's embedding ends.
  std::size_t distance = 0;

  friend constexpr bool operator==(const FftLayout&, const FftLayout&) = default;
};

/// Everything that distinguishes one cuFFT plan from another, except the device. It is a plain value, which
/// is checked where it is used.
struct SLUICE_API FftShape {
  /// For a real transform, these are the extents of the real side. The complex side has n / 2 + 1 points on
  /// the last axis.
  FftExtents extents{};
  /// The number of transforms. With 0, a call does nothing.
  std::size_t batch = 1;
  FftType type = FftType::c2c;
  FftPrecision precision = FftPrecision::float32;
  bool in_place = false;
  FftLayout input{};
  FftLayout output{};

  /// The fewest elements that a buffer for the input, or for the output, must have. For a shape that is in
  /// place, the count has room for both sides. Throws Error if the shape is invalid.
  [[nodiscard]] std::size_t input_size() const;
  [[nodiscard]] std::size_t output_size() const;

  friend constexpr bool operator==(const FftShape&, const FftShape&) = default;
};

}  // namespace sluice
