#pragma once

// Optional: buffers and arrays as the spans of libcu++, to pass to kernels by value. A span keeps nothing
// alive, so the scope must hold the memory, as it must for `data()`.

#include <cstddef>
#include <type_traits>

#include <cuda/std/array>
#include <cuda/std/mdspan>
#include <cuda/std/span>

#include <sluice/memory/array.hpp>

namespace sluice {

/// The type of a kernel's parameter for any view of an array. Make `T` const for one that it only reads.
template <class T, std::size_t Rank>
using Mdspan = cuda::std::mdspan<T, cuda::std::dextents<std::size_t, Rank>, cuda::std::layout_stride>;

/// A span of a buffer's elements, which are const if the buffer is const or shared. Throws if it is released.
template <class B>
  requires AnyBuffer<std::remove_cvref_t<B>>
[[nodiscard]] auto span_of(B&& buffer) {
  return cuda::std::span<std::remove_pointer_t<decltype(buffer.data())>>(buffer.data(), buffer.size());
}

/// The same for an array, with its shape and strides.
template <class A>
  requires AnyArray<std::remove_cvref_t<A>>
[[nodiscard]] auto mdspan_of(A&& array) {
  constexpr std::size_t rank = std::remove_cvref_t<A>::rank;
  using Result = Mdspan<std::remove_pointer_t<decltype(array.data())>, rank>;
  cuda::std::array<std::size_t, rank> extents{};
  cuda::std::array<std::size_t, rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    extents[axis] = array.shape()[axis];
    strides[axis] = array.strides()[axis];
  }
  return Result(array.data(), typename Result::mapping_type(typename Result::extents_type(extents), strides));
}

}  // namespace sluice
