#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>

/// How large blocks and segments are made. `capacity` is the most that the pool could have.
namespace sluice::detail::sizes {

/// No request above this is tried, so that rounding cannot overflow.
inline constexpr std::size_t largest = std::size_t{1} << 48;
/// Smaller blocks than this share segments of their own.
inline constexpr std::size_t small = std::size_t{1} << 20;
inline constexpr std::size_t alignment = 256;

constexpr std::size_t round_up(std::size_t bytes, std::size_t step) {
  return (bytes + step - 1) / step * step;
}

/// How much of a free range a request takes. It takes all, if the rest would be only a sliver.
constexpr std::size_t block(std::size_t bytes, std::size_t available) {
  const std::size_t aligned = round_up(bytes, alignment);
  return available <= aligned + (aligned / 16) ? available : aligned;
}

/// A new segment is rounded up by at most a sixteenth, so that it also serves a slightly larger request.
constexpr std::size_t segment(std::size_t bytes) {
  return round_up(bytes, std::max(alignment, std::bit_floor(bytes) / 16));
}

/// Small segments grow with those that there already are, so that a few blocks take no more than they need,
/// and very many take few allocations.
constexpr std::size_t small_segment(std::size_t bytes, std::size_t small_bytes_so_far) {
  return segment(std::max(bytes, std::min(2 * small, small_bytes_so_far / 4)));
}

/// Where sizes vary, a segment that only just fits one request is too small for the next. So it is rounded
/// up to a power of two, unless memory is tight.
constexpr std::size_t varied_segment(std::size_t bytes, std::size_t capacity) {
  return std::bit_ceil(bytes) - bytes <= capacity / 64 ? std::bit_ceil(bytes) : segment(bytes);
}

/// A block keeps its whole segment from being freed, so it may strand at most an eighth of the capacity.
constexpr std::size_t largest_segment_for(std::size_t bytes, std::size_t capacity) {
  return segment(bytes) + (capacity / 8);
}

}  // namespace sluice::detail::sizes
