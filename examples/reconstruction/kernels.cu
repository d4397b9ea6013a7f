#include "kernels.hpp"

namespace reconstruction {
namespace {

constexpr unsigned threads = 128;

// Never 0, which CUDA refuses: a frame may have no hits.
unsigned blocks(std::size_t size) { return static_cast<unsigned>(size / threads) + 1; }

__device__ unsigned thread_index() { return (blockIdx.x * blockDim.x) + threadIdx.x; }

__global__ void find(const int* cells, std::size_t size, int* count, Hit* hits) {
  const unsigned i = thread_index();
  if (i >= size || cells[i] <= threshold) return;
  const int slot = atomicAdd(count, 1);
  if (hits != nullptr) hits[slot] = {.cell = static_cast<int>(i), .charge = cells[i]};
}

__global__ void measure(const int* cells, std::size_t size, Baseline* baseline) {
  const unsigned i = thread_index();
  if (i >= size || cells[i] > threshold) return;
  atomicAdd(&baseline->sum, cells[i]);
  atomicAdd(&baseline->cells, 1);
}

__global__ void subtract(Hit* hits, std::size_t size, const Baseline* baseline) {
  const unsigned i = thread_index();
  if (i < size && baseline->cells > 0) hits[i].charge -= baseline->sum / baseline->cells;
}

}  // namespace

void find_hits(cudaStream_t stream, const int* cells, std::size_t size, int* count, Hit* hits) {
  find<<<blocks(size), threads, 0, stream>>>(cells, size, count, hits);
}

void measure_baseline(cudaStream_t stream, const int* cells, std::size_t size, Baseline* baseline) {
  measure<<<blocks(size), threads, 0, stream>>>(cells, size, baseline);
}

void subtract_baseline(cudaStream_t stream, Hit* hits, std::size_t size, const Baseline* baseline) {
  subtract<<<blocks(size), threads, 0, stream>>>(hits, size, baseline);
}

}  // namespace reconstruction
