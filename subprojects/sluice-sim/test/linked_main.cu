// With linked_library.cu, a program of separately compiled device code.
#include <cstdio>

#include <cooperative_groups.h>

extern __device__ int table[3];
extern __managed__ int total;
__device__ int twice(int value);
__global__ void from_library();

// The other unit has its own of this name.
static __device__ int own = 1;

template <int index>
__global__ void from_main() {
  total += twice(table[index]) + own + static_cast<int>(cooperative_groups::this_grid().thread_rank());
  printf("main %d\n", total);
}

int main() {
  const int value = 20;
  total = 0;
  cudaMemcpyToSymbol(table, &value, sizeof value, 2 * sizeof value);
  from_main<1><<<1, 1>>>();
  from_library<<<1, 1>>>();
  const cudaError_t error = cudaDeviceSynchronize();
  std::printf("%s %d\n", cudaGetErrorName(error), total);
}
