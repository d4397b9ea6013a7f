#include "kernels.hpp"

__global__ void fill_kernel(int* to, int count, int value, int stride) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) to[i * stride] = value;
}

__global__ void copy_kernel(int* to, const int* from, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) to[i] = from[i];
}

__global__ void increment_kernel(int* counter) { atomicAdd(counter, 1); }

__global__ void trap_kernel() { __trap(); }

namespace fixtures {
namespace {

constexpr int threads = 64;

int blocks(int count) { return (count + threads - 1) / threads; }

}  // namespace

void fill(cudaStream_t stream, int* to, int count, int value, int stride) {
  fill_kernel<<<blocks(count), threads, 0, stream>>>(to, count, value, stride);
}

void copy(cudaStream_t stream, int* to, const int* from, int count) {
  copy_kernel<<<blocks(count), threads, 0, stream>>>(to, from, count);
}

void increment_atomically(cudaStream_t stream, int* counter) {
  increment_kernel<<<1, 1, 0, stream>>>(counter);
}

void trap(cudaStream_t stream) { trap_kernel<<<1, 1, 0, stream>>>(); }

void launch_badly(cudaStream_t stream) { fill_kernel<<<1, 4096, 0, stream>>>(nullptr, 0, 0, 0); }

void load_kernels() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, fill_kernel);
  cudaFuncGetAttributes(&attributes, copy_kernel);
  cudaFuncGetAttributes(&attributes, increment_kernel);
  cudaFuncGetAttributes(&attributes, trap_kernel);
}

}  // namespace fixtures
