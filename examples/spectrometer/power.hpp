#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

namespace spectrometer {

/// Queues `sum[c] += |spectra[row][c]|²` for every channel and row.
void add_power(cudaStream_t stream, const float2* spectra, std::size_t rows, std::size_t channels,
               float* sum);

}  // namespace spectrometer
