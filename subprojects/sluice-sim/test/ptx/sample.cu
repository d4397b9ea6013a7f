// A little of everything, compiled into the images that the readers' tests start from.
#include <cassert>
#include <cstdio>

#include <cuda_fp16.h>

__constant__ float weights[3] = {0.5F, 2};
__managed__ int counts[4] = {1, 2};
__device__ short offsets[2] = {5, -6};
__device__ short* second = &offsets[1];

__device__ __noinline__ int triangle(int n) { return n < 1 ? 0 : n * n / triangle(n - 1); }
__device__ int (*chosen)(int) = triangle;

extern "C" __global__ void __launch_bounds__(64) sample(int* out, char flag, double scale) {
  __shared__ float tile[64];
  extern __shared__ int dynamic[];
  const unsigned t = threadIdx.x;
  int local[4] = {flag, *second, 3, 4};
  tile[t] = __fadd_rz(weights[t % 3], float(sqrt(scale + t)));
  dynamic[t] = local[t % 4] + chosen(int(t % 3));
  __syncthreads();
  const __half2 pair = __hmul2(__floats2half2_rn(tile[t ^ 1], 2), __floats2half2_rn(3, float(t)));
  int sum = __shfl_xor_sync(~0U, dynamic[t] + __half2int_rn(pair.y), 1) + __popc(__ballot_sync(~0U, t % 3));
  sum += __reduce_add_sync(~0U, sum) + __match_any_sync(~0U, sum) + __syncthreads_count(sum);
  atomicMax(&counts[t % 4], sum);
  reinterpret_cast<int2*>(out)[t] = {sum, int(__umul64hi(sum, clock64()))};
  if (t == 5) printf("%d %s %.2f\n", sum, "text", scale);
  assert(sum != 123456);
}
