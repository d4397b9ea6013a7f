#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>

#include <sluice/memory/detail/array_layout.hpp>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

// The result stays below 2^63, where a negative number would have wrapped to.
std::size_t grow_within_range(ArrayLayout::Numbers shape, std::size_t a, std::size_t b, std::size_t c = 0) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    raise(ErrorKind::invalid_argument,
          "an array of {} has a negative length or stride, or does not fit in 63 bits", in_braces(shape));
  }
  return static_cast<std::size_t>(result);
}

// Row-major, with the stride of `padded_axis` rounded up to a multiple of `multiple`.
ArrayLayout row_major(ArrayLayout::Numbers shape, std::size_t padded_axis, std::size_t multiple) {
  ArrayLayout layout{.rank = shape.size()};
  std::size_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (axis == padded_axis) stride = grow_within_range(shape, (stride + multiple - 1) / multiple, multiple);
    layout.extents[axis] = shape[axis];
    layout.strides[axis] = stride;
    stride = grow_within_range(shape, stride, std::max<std::size_t>(shape[axis], 1));
  }
  return layout;
}

}  // namespace

std::string in_braces(ArrayLayout::Numbers numbers) {
  std::string text;
  for (const std::size_t number : numbers) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", static_cast<std::int64_t>(number));
  }
  return "{" + text + "}";
}

ArrayLayout ArrayLayout::packed(Numbers shape) { return row_major(shape, 0, 1); }

ArrayLayout ArrayLayout::pitched(Numbers shape, std::size_t row_axis, std::size_t element_bytes) {
  constexpr std::size_t row_alignment = 256;
  if (row_axis >= shape.size() - 1) {
    raise(ErrorKind::invalid_argument,
          "the rows of an array of {} must lie along an axis before the last, not axis {}", in_braces(shape),
          static_cast<std::int64_t>(row_axis));
  }
  return row_major(shape, row_axis, row_alignment / std::gcd(row_alignment, element_bytes));
}

ArrayLayout ArrayLayout::strided(Numbers shape, Numbers steps) {
  ArrayLayout layout = packed(shape);
  std::size_t reach = 1;
  for (std::size_t axis = 0; axis < layout.rank; ++axis) {
    layout.strides[axis] = grow_within_range(shape, steps[axis], 1);
    if (shape[axis] > 1) reach = grow_within_range(shape, shape[axis] - 1, steps[axis], reach);
  }
  return layout;
}

std::size_t ArrayLayout::count() const noexcept {
  return std::accumulate(extents.begin(), extents.begin() + rank, std::size_t{1}, std::multiplies{});
}

std::size_t ArrayLayout::span() const noexcept {
  if (count() == 0) return 0;
  std::size_t last = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) last += (extents[axis] - 1) * strides[axis];
  return last + 1;
}

bool ArrayLayout::is_packed() const noexcept {
  if (count() == 0) return true;
  std::size_t stride = 1;
  for (std::size_t axis = rank; axis-- > 0;) {
    if (extents[axis] > 1 && strides[axis] != stride) return false;
    stride *= extents[axis];
  }
  return true;
}

bool ArrayLayout::is_nested() const noexcept {
  if (count() == 0) return true;
  std::array<std::pair<std::size_t, std::size_t>, max_rank> by_stride{};
  for (std::size_t axis = 0; axis < rank; ++axis) by_stride[axis] = {strides[axis], extents[axis]};
  std::ranges::sort(by_stride);
  std::size_t inner_span = 1;
  for (const auto& [stride, extent] : by_stride) {
    if (extent <= 1) continue;
    if (stride < inner_span) return false;
    inner_span += (extent - 1) * stride;
  }
  return true;
}

void ArrayLayout::require_exactly(std::size_t available) const {
  if (span() == available) return;
  raise(ErrorKind::invalid_argument, "an array of {} has {} elements, but its buffer has {}",
        in_braces(shape()), span(), available);
}

void ArrayLayout::require_within(std::size_t available) const {
  if (span() <= available) return;
  raise(ErrorKind::invalid_argument,
        "an array of {} with the strides {} needs {} elements, but its buffer has {}", in_braces(shape()),
        in_braces({strides.data(), rank}), span(), available);
}

void ArrayLayout::require_packed() const {
  if (is_packed()) return;
  raise(ErrorKind::invalid_argument,
        "an array of {} with the strides {} is not packed: ctx.copy gives a packed copy", in_braces(shape()),
        in_braces({strides.data(), rank}));
}

void ArrayLayout::require_nested() const {
  if (is_nested()) return;
  raise(ErrorKind::invalid_argument,
        "cannot write an array of {} with the strides {}, whose elements may overlap", in_braces(shape()),
        in_braces({strides.data(), rank}));
}

std::size_t ArrayLayout::narrow(Numbers start, Numbers shape) {
  std::size_t offset = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (start[axis] > extents[axis] || shape[axis] > extents[axis] - start[axis]) {
      raise(ErrorKind::invalid_argument, "a region of {} at {} reaches outside an array of {}",
            in_braces(shape), in_braces(start), in_braces(this->shape()));
    }
    offset += start[axis] * strides[axis];
  }
  std::ranges::copy(shape, extents.begin());
  return count() == 0 ? 0 : offset;
}

std::size_t ArrayLayout::select(std::size_t axis, std::size_t index) {
  if (axis >= rank || index >= extents[axis]) {
    raise(ErrorKind::invalid_argument, "an array of {} has no index {} on axis {}", in_braces(shape()),
          static_cast<std::int64_t>(index), static_cast<std::int64_t>(axis));
  }
  const std::size_t offset = index * strides[axis];
  --rank;
  for (std::size_t later = axis; later < rank; ++later) {
    extents[later] = extents[later + 1];
    strides[later] = strides[later + 1];
  }
  return count() == 0 ? 0 : offset;
}

ArrayLayout ArrayLayout::permuted(Numbers order) const {
  ArrayLayout result{.rank = rank};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(order, axis) != 1) {
      raise(ErrorKind::invalid_argument, "the order {} does not name each axis from 0 to {} once",
            in_braces(order), rank - 1);
    }
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    result.extents[axis] = extents[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

}  // namespace sluice::detail
