#pragma once

#include <cstdint>

#include <driver_types.h>

namespace sluice::sim {

/// Thrown to end a CUDA call with an error. It never leaves the simulator.
struct Refusal {
  cudaError_t error;
  int fft_error = 0;  ///< What a cuFFT call returns, if it is not to follow from `error`.
};

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw Refusal{error};
}

/// Where a call puts a result. Refuses a null pointer.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// An argument that a call takes by pointer. Refuses a null pointer.
template <class T>
const T& input(const T* pointer) {
  return output(pointer);
}

inline std::uint64_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

template <class Pointer = void*>
Pointer pointer_to(std::uint64_t address) {
  return reinterpret_cast<Pointer>(address);
}

}  // namespace sluice::sim
