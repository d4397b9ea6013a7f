#pragma once

#include <cuda_runtime_api.h>

#include "geometry.hpp"

namespace sluice::fft {

/// Queues the multiplying of each of `side`'s points by `factor`. The gaps between them are not touched.
void scale(cudaStream_t stream, void* data, const Side& side, FftPrecision precision, double factor);

}  // namespace sluice::fft
