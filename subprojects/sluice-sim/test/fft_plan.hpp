#pragma once

#include <cstddef>

#include <cufft.h>

#include "fixtures.hpp"

namespace fixtures {

/// A cuFFT handle, with no plan made yet or with a simple one.
struct Plan : Immovable {
  Plan() { ok(cufftCreate(&handle)); }
  Plan(int length, cufftType type, cudaStream_t stream) {
    ok(cufftPlan1d(&handle, length, type, 1));
    ok(cufftSetStream(handle, stream));
  }
  ~Plan() { cufftDestroy(handle); }
  operator cufftHandle() const { return handle; }

  /// Makes a complex plan that has no work area of its own, and gives the size that it needs.
  [[nodiscard]] std::size_t make_without_work_area(long long length) const {
    std::size_t bytes = 0;
    ok(cufftSetAutoAllocation(handle, 0));
    ok(cufftMakePlanMany64(handle, 1, &length, nullptr, 0, 0, nullptr, 0, 0, CUFFT_C2C, 1, &bytes));
    return bytes;
  }

  /// Transforms complex numbers forward, in place.
  [[nodiscard]] cufftResult forward(const Memory& data) const {
    return cufftExecC2C(handle, data.as<cufftComplex>(), data.as<cufftComplex>(), CUFFT_FORWARD);
  }

  cufftHandle handle = 0;
};

}  // namespace fixtures
