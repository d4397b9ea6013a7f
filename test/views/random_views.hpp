#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include <sluice/memory/array.hpp>

namespace test {

using Shape4 = sluice::Shape<4>;

inline std::uint64_t number_from_environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : 1;
}

/// Calls `visit` with each index of `shape`, in row-major order.
template <class Visit>
void for_each_index(const Shape4& shape, Visit visit) {
  for (std::size_t n = 0; n < shape[0] * shape[1] * shape[2] * shape[3]; ++n) {
    visit(Shape4{n / shape[3] / shape[2] / shape[1], n / shape[3] / shape[2] % shape[1],
                 n / shape[3] % shape[2], n % shape[3]});
  }
}

/// A transposed region of a packed array that lies somewhere in a buffer. It works out where its elements
/// are without the library's strides.
struct RandomView {
  /// The buffer needs `room(shape)` elements.
  RandomView(std::mt19937_64& random, const Shape4& extents) : shape{extents}, offset{random() % 4} {
    if (random() % 2 == 0) std::ranges::shuffle(order, random);
    for (std::size_t axis = 0; axis < 4; ++axis) {
      const std::size_t margin = random() % 3 == 0 ? 1 + random() % 2 : 0;
      whole[order[axis]] = shape[axis] + margin;
      start[axis] = random() % (margin + 1);
    }
  }

  static std::size_t room(const Shape4& extents) {
    return (extents[0] + 2) * (extents[1] + 2) * (extents[2] + 2) * (extents[3] + 2) + 3;
  }

  template <class Buffer>
  auto of(Buffer& buffer) const {
    return as_array(buffer.slice(offset, whole.count()), whole).transposed(order).region(start, shape);
  }

  /// The place in the buffer of each element, in row-major order.
  [[nodiscard]] std::vector<std::size_t> places() const {
    std::vector<std::size_t> all;
    for_each_index(shape, [&](const Shape4& index) {
      Shape4 at;
      for (std::size_t axis = 0; axis < 4; ++axis) at[order[axis]] = start[axis] + index[axis];
      all.push_back(offset + ((at[0] * whole[1] + at[1]) * whole[2] + at[2]) * whole[3] + at[3]);
    });
    return all;
  }

  Shape4 shape;
  std::size_t offset;
  Shape4 order{0, 1, 2, 3};
  Shape4 whole;
  Shape4 start;
};

}  // namespace test
