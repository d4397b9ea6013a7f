#include "geometry.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <sluice/core/error.hpp>

namespace sluice {
namespace fft {
namespace {

// cuFFT takes signed 64-bit counts, so that is the range of every result here, bytes included.
template <class A, class B>
std::int64_t multiply_add(const FftShape& shape, A a, B b, std::int64_t c = 0) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, c, &result)) {
    refuse(shape, "its size does not fit in 63 bits");
  }
  return result;
}

Side lay_out(const FftShape& shape, const FftLayout& layout, bool real, std::string_view name) {
  const std::size_t rank = shape.extents.rank();
  const std::size_t first = Side::axes - rank;
  const std::size_t real_bytes = shape.precision == FftPrecision::float32 ? sizeof(float) : sizeof(double);
  Side side{.element_bytes = real ? real_bytes : 2 * real_bytes, .real = real};
  side.counts.front() = multiply_add(shape, shape.batch, 1);
  for (std::size_t axis = 0; axis < rank; ++axis) side.counts[first + axis] = shape.extents[axis];
  const std::int64_t bins = side.counts.back() / 2 + 1;
  if (!real && shape.type != FftType::c2c) side.counts.back() = bins;

  side.embedding = side.counts;
  if (real && shape.in_place) side.embedding.back() = multiply_add(shape, bins, 2);
  if (layout.embedding.rank() != 0 && layout.embedding.rank() != rank) {
    refuse(shape, fmt::format("the {}'s embedding has rank {}", name, layout.embedding.rank()));
  }
  for (std::size_t axis = 0; axis < layout.embedding.rank(); ++axis) {
    if (layout.embedding[axis] < side.counts[first + axis]) {
      refuse(shape, fmt::format("axis {} of the {}'s embedding is {}, but must hold {} points", axis, name,
                                layout.embedding[axis], side.counts[first + axis]));
    }
    side.embedding[first + axis] = layout.embedding[axis];
  }

  if (layout.stride == 0) refuse(shape, fmt::format("the {}'s stride is 0", name));
  side.steps.back() = multiply_add(shape, layout.stride, 1);
  for (std::size_t axis = Side::axes - 1; axis > 0; --axis) {
    side.steps[axis - 1] = multiply_add(shape, side.steps[axis], side.embedding[axis]);
  }
  if (layout.distance != 0) side.steps.front() = multiply_add(shape, layout.distance, 1);

  if (shape.batch == 0) return side;
  std::int64_t size = 1;
  auto packed_bytes = static_cast<std::int64_t>(side.element_bytes);
  for (std::size_t axis = 0; axis < Side::axes; ++axis) {
    size = multiply_add(shape, side.counts[axis] - 1, side.steps[axis], size);
    packed_bytes = multiply_add(shape, packed_bytes, side.counts[axis]);
  }
  side.size = static_cast<std::size_t>(multiply_add(shape, size, side.element_bytes)) / side.element_bytes;
  return side;
}

std::size_t size_for(const Side& side, const Side& other, bool in_place) {
  if (!in_place) return side.size;
  return (std::max(side.bytes(), other.bytes()) + side.element_bytes - 1) / side.element_bytes;
}

}  // namespace

detail::ArrayLayout Side::layout() const noexcept {
  detail::ArrayLayout result{.rank = axes};
  std::ranges::copy(counts, result.extents.begin());
  std::ranges::copy(steps, result.strides.begin());
  return result;
}

Geometry::Geometry(const FftShape& shape) {
  if (shape.extents.rank() == 0) refuse(shape, "it needs one to three extents");
  for (std::size_t axis = 0; axis < shape.extents.rank(); ++axis) {
    if (shape.extents[axis] < 1) refuse(shape, "every extent must be at least 1");
    points *= static_cast<double>(shape.extents[axis]);
  }
  input = lay_out(shape, shape.input, shape.type == FftType::r2c, "input");
  output = lay_out(shape, shape.output, shape.type == FftType::c2r, "output");
}

std::string describe(const FftShape& shape) {
  std::string extents = shape.extents.rank() == 0 ? "nothing" : "";
  for (std::size_t axis = 0; axis < shape.extents.rank(); ++axis) {
    extents += fmt::format("{}{}", axis == 0 ? "" : "x", shape.extents[axis]);
  }
  const char* const real_type = shape.type == FftType::r2c ? "R2C" : "C2R";
  return fmt::format("{}{}-precision {} FFT of {}, batch {}", shape.in_place ? "in-place " : "",
                     shape.precision == FftPrecision::float32 ? "single" : "double",
                     shape.type == FftType::c2c ? "C2C" : real_type, extents, shape.batch);
}

void refuse(const FftShape& shape, std::string_view why) {
  throw Error{ErrorKind::invalid_argument, fmt::format("{}: {}", describe(shape), why)};
}

}  // namespace fft

FftExtents::FftExtents(std::span<const std::int64_t> lengths) : rank_{lengths.size()} {
  if (rank_ > max_rank) {
    throw Error{ErrorKind::invalid_argument, fmt::format("an FFT has at most 3 axes, not {}", rank_)};
  }
  std::ranges::copy(lengths, lengths_.begin());
}

FftAxes::FftAxes(std::span<const std::int64_t> axes) : size_{axes.size()} {
  if (size_ > max_size) {
    throw Error{ErrorKind::invalid_argument, fmt::format("an array has at most 4 axes, not {}", size_)};
  }
  std::ranges::copy(axes, axes_.begin());
}

std::size_t FftShape::input_size() const {
  const fft::Geometry geometry{*this};
  return fft::size_for(geometry.input, geometry.output, in_place);
}

std::size_t FftShape::output_size() const {
  const fft::Geometry geometry{*this};
  return fft::size_for(geometry.output, geometry.input, in_place);
}

}  // namespace sluice
