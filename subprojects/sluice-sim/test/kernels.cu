#include <cooperative_groups.h>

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

__global__ void rotate_kernel(int* values) {
  const auto grid = cooperative_groups::this_grid();
  if (threadIdx.x == 0) values[blockIdx.x] = static_cast<int>(blockIdx.x);
  grid.sync();
  const int next = values[(blockIdx.x + 1) % gridDim.x];
  grid.sync();
  if (threadIdx.x == 0) values[blockIdx.x] = next;
}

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

cudaError_t rotate_across_grid(cudaStream_t stream, int* values, unsigned blocks, bool cooperative) {
  void* argument = &values;
  return cooperative ? cudaLaunchCooperativeKernel(rotate_kernel, blocks, threads, &argument, 0, stream)
                     : cudaLaunchKernel(rotate_kernel, blocks, threads, &argument, 0, stream);
}

void* fill_function() { return reinterpret_cast<void*>(fill_kernel); }

void load_kernels() {
  cudaFuncAttributes attributes{};
  cudaFuncGetAttributes(&attributes, fill_kernel);
  cudaFuncGetAttributes(&attributes, copy_kernel);
  cudaFuncGetAttributes(&attributes, increment_kernel);
  cudaFuncGetAttributes(&attributes, trap_kernel);
}

}  // namespace fixtures
