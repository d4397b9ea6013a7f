#pragma once

#include <concepts>

#include <cuda_runtime.h>

namespace sluice::kernels {

/// CUDA's vector types as complex numbers, which is how cuFFT has them.
template <class T>
concept ComplexPair = std::same_as<T, float2> || std::same_as<T, double2>;

/// The squared magnitude.
template <std::floating_point T>
__host__ __device__ T power(T value) {
  return value * value;
}
template <ComplexPair T>
__host__ __device__ auto power(T value) {
  return value.x * value.x + value.y * value.y;
}

template <std::floating_point T>
__host__ __device__ T scaled(T value, T factor) {
  return value * factor;
}
template <ComplexPair T>
__host__ __device__ T scaled(T value, decltype(T::x) factor) {
  return {value.x * factor, value.y * factor};
}

/// float for float and float2, double for double and double2.
template <class T>
using RealOf = decltype(power(T{}));

}  // namespace sluice::kernels
