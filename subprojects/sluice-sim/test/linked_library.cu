// The static library of linked_main.cu.
#include <cstdio>

__device__ int table[3] = {1, 2, 3};
__managed__ int total;
static __device__ int own = 100;

__device__ int twice(int value) { return 2 * value; }

__global__ void from_library() {
  total += own + table[2];
  printf("library %d\n", total);
}
