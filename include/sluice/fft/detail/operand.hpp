#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <vector_types.h>

#include <sluice/fft/fft_shape.hpp>
#include <sluice/memory/detail/view.hpp>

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

/// A device buffer or array of real or complex numbers, in single or double precision.
template <class X>
concept Numbers = DeviceData<X> && requires { typename RealOf<X>; };
template <class X>
concept ComplexNumbers = Numbers<X> && !std::same_as<typename X::value_type, RealOf<X>>;

template <class B>
concept NumberBuffer = Numbers<B> && AnyBuffer<B>;
template <class B>
concept ComplexBuffer = ComplexNumbers<B> && AnyBuffer<B>;
template <class A>
concept NumberArray = Numbers<A> && AnyArray<A>;
template <class A>
concept ComplexArray = ComplexNumbers<A> && AnyArray<A>;

/// What a forwarding reference to a result may deduce: a temporary view serves as well as a variable.
template <class B>
concept TargetBuffer =
    NumberBuffer<std::remove_reference_t<B>> && detail::Writable<std::remove_reference_t<B>>;
template <class A>
concept TargetArray = NumberArray<std::remove_reference_t<A>> && detail::Writable<std::remove_reference_t<A>>;

/// What compiled code needs to know of some Numbers, which it borrows.
struct Operand : detail::View {
  Operand(const detail::View& view, FftPrecision of, bool is_real) noexcept
      : View{view}, precision{of}, real{is_real} {}
  template <Numbers X>
  Operand(const X& numbers) noexcept
      : Operand{detail::view_of(numbers),
                std::same_as<RealOf<X>, float> ? FftPrecision::float32 : FftPrecision::float64,
                !ComplexNumbers<X>} {}

  /// Whether cuFFT can take its address, which must be that of a complex number even for real ones.
  [[nodiscard]] bool aligned() const {
    return reinterpret_cast<std::uintptr_t>(data()) % (real ? 2 * element_bytes : element_bytes) == 0;
  }

  FftPrecision precision;
  bool real;
};

}  // namespace sluice::fft
