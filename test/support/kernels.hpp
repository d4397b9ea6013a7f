#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

// The suite's kernels, behind host functions, so that tests are plain C++. Each is a <<<>>> launch.
namespace test {

void fill(cudaStream_t stream, int* out, std::size_t count, int value);
/// out = a * scale + offset. `out` may be `a`.
void affine(cudaStream_t stream, const int* a, int* out, std::size_t count, int scale, int offset);
/// out = a + b. `out` may be either.
void add(cudaStream_t stream, const int* a, const int* b, int* out, std::size_t count);
/// A launch that CUDA refuses, which leaves only the thread's last error.
void launch_badly(cudaStream_t stream);

}  // namespace test
