#include "support/kernels.hpp"

namespace test {
namespace {

constexpr unsigned threads = 64;

unsigned blocks(std::size_t count) { return static_cast<unsigned>(count / threads) + 1; }

// One kernel serves all, so that one launch loads everything before a test holds a stream.
__global__ void combine(const int* a, const int* b, int* out, std::size_t count, int scale, int offset) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i >= count) return;
  const auto at = [i](const int* values) {
    return values != nullptr ? static_cast<unsigned>(values[i]) : 0U;
  };
  out[i] = static_cast<int>((at(a) * static_cast<unsigned>(scale)) + at(b) + static_cast<unsigned>(offset));
}

}  // namespace

void fill(cudaStream_t stream, int* out, std::size_t count, int value) {
  combine<<<blocks(count), threads, 0, stream>>>(nullptr, nullptr, out, count, 0, value);
}

void affine(cudaStream_t stream, const int* a, int* out, std::size_t count, int scale, int offset) {
  combine<<<blocks(count), threads, 0, stream>>>(a, nullptr, out, count, scale, offset);
}

void add(cudaStream_t stream, const int* a, const int* b, int* out, std::size_t count) {
  combine<<<blocks(count), threads, 0, stream>>>(a, b, out, count, 1, 0);
}

void launch_badly(cudaStream_t stream) {
  constexpr unsigned too_many_threads = 4096;
  combine<<<1, too_many_threads, 0, stream>>>(nullptr, nullptr, nullptr, 0, 0, 0);
}

}  // namespace test
