#pragma once

#include <cuda_runtime_api.h>

/// Small kernels for the simulator's tests and the conformance tests. Each function only launches.
namespace fixtures {

/// Writes `value` to `count` elements, `stride` apart.
void fill(cudaStream_t stream, int* to, int count, int value, int stride = 1);
void copy(cudaStream_t stream, int* to, const int* from, int count);
void increment_atomically(cudaStream_t stream, int* counter);
void trap(cudaStream_t stream);
/// Launches with more threads in a block than any device has.
void launch_badly(cudaStream_t stream);

/// Gives element i the value i + 1, modulo `blocks`, by way of two grid-wide barriers.
cudaError_t rotate_across_grid(cudaStream_t stream, int* values, unsigned blocks, bool cooperative);

/// The kernel of `fill`, which takes the same four last arguments.
void* fill_function();

/// Loads the kernels above on the current device, so that no later launch has to wait for a held stream.
void load_kernels();

}  // namespace fixtures
