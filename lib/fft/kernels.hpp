// The kernels that go around a transform. Neither touches the gaps between a side's points.
#pragma once

#include <cuda_runtime_api.h>

#include "geometry.hpp"

namespace sluice::fft {

/// Loads the kernels for `shape` on the current device, which a first launch might wait for other work to do.
cudaError_t load_kernels(const FftShape& shape) noexcept;

/// Queues the multiplying of each of `side`'s points by `factor`.
void scale(cudaStream_t stream, void* data, const Side& side, FftPrecision precision, double factor);

/// Queues dropping the part of a half spectrum that no real signal has. NumPy ignores that part, but cuFFT's
/// result would depend on it.
void make_hermitian(cudaStream_t stream, void* data, const Geometry& geometry, FftPrecision precision);

}  // namespace sluice::fft
