#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <vector_types.h>

#include <sluice/fft/fft_shape.hpp>
#include <sluice/memory/buffer.hpp>

namespace sluice::fft {

template <class T>
struct Element {};

template <class T>
  requires std::same_as<T, float> || std::same_as<T, double>
struct Element<T> {
  using Real = T;
  using Complex = std::conditional_t<std::same_as<T, float>, float2, double2>;
};

template <>
struct Element<float2> : Element<float> {};
template <>
struct Element<double2> : Element<double> {};

/// std::complex, cuda::std::complex, thrust::complex and their like.
template <class T>
  requires requires(const T& number) { number.imag(); } && (sizeof(T) == 2 * sizeof(typename T::value_type))
struct Element<T> : Element<typename T::value_type> {
  using Complex = T;
};

template <class B>
using RealOf = typename Element<typename B::value_type>::Real;
template <class B>
using ComplexOf = typename Element<typename B::value_type>::Complex;

/// A device buffer of real or complex numbers, in single or double precision.
template <class B>
concept NumberBuffer = DeviceBuffer<B> && requires { typename RealOf<B>; };
template <class B>
concept ComplexBuffer = NumberBuffer<B> && !std::same_as<typename B::value_type, RealOf<B>>;

/// What compiled code needs to know of a NumberBuffer.
struct Operand {
  Operand(const detail::Storage& bytes, std::size_t count, FftPrecision of, bool is_real) noexcept
      : storage{bytes}, size{count}, precision{of}, real{is_real} {}
  template <NumberBuffer B>
  Operand(const B& buffer) noexcept
      : Operand{detail::storage_of(buffer), buffer.size(),
                std::same_as<RealOf<B>, float> ? FftPrecision::float32 : FftPrecision::float64,
                !ComplexBuffer<B>} {}

  const detail::Storage& storage;
  std::size_t size;
  FftPrecision precision;
  bool real;
};

}  // namespace sluice::fft
