#include "power.hpp"

namespace spectrometer {
namespace {

// A thread owns a channel, so neighbours read neighbouring elements and the sum needs no atomics.
__global__ void add_power_kernel(const float2* __restrict__ spectra, std::size_t rows, std::size_t channels,
                                 float* __restrict__ sum) {
  const std::size_t channel = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (channel >= channels) return;
  float power = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const float2 value = spectra[(row * channels) + channel];
    power += (value.x * value.x) + (value.y * value.y);
  }
  sum[channel] += power;
}

}  // namespace

void add_power(cudaStream_t stream, const float2* spectra, std::size_t rows, std::size_t channels,
               float* sum) {
  constexpr unsigned threads = 128;
  const auto blocks = static_cast<unsigned>((channels + threads - 1) / threads);
  add_power_kernel<<<blocks, threads, 0, stream>>>(spectra, rows, channels, sum);
}

}  // namespace spectrometer
