// The features of CUDA C++ behave as the programming guide says.
#include <algorithm>
#include <cstdint>
#include <string>

#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda_fp16.h>
#include <unistd.h>

#include "check.cuh"

namespace cg = cooperative_groups;

constexpr int threads = 96;
constexpr unsigned everyone = 0xffffffff;

template <class F>
__global__ void each_thread(int* out, F function) {
  out[blockIdx.x * threads + threadIdx.x] = function(int(threadIdx.x));
}

// Two blocks, so that what the first leaves behind would show in the second.
template <class Device, class Host>
void expect(const char* claim, Device device, Host host) {
  const DeviceArray<int> out{2 * threads};
  each_thread<<<2, threads, threads * sizeof(int)>>>(out.data(), device);
  int i = 0;
  check(std::ranges::all_of(out.read(), [&](int value) { return value == host(i++ % threads); }), claim);
}

#define EXPECT(claim, on_device, on_host)                              \
  expect(                                                              \
      claim, [] __device__(int t) { return (void)t, int(on_device); }, \
      [](int t) { return (void)t, int(on_host); })
#define SAME(claim, expression) EXPECT(claim, expression, expression)

__host__ __device__ int collatz_steps(int n) {
  int steps = 0;
  for (; n > 1; ++steps) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
  return steps;
}

__host__ __device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__host__ __device__ int median_of_local_array(int seed) {
  int values[9];
  for (int i = 0; i < 9; ++i) {
    int place = i;
    const int value = (seed * 31 + i * i * 17) % 101;
    for (; place > 0 && values[place - 1] > value; --place) values[place] = values[place - 1];
    values[place] = value;
  }
  return values[4];
}

__host__ __device__ int dense_switch(int t) {
  switch (t % 9) {
    case 0:
      return collatz_steps(t);
    case 1:
      return fibonacci(t % 7);
    case 2:
      return t * t;
    case 3:
      return median_of_local_array(t);
    case 4:
      return 1000 / t;
    case 5:
      return fibonacci(3) - t;
    case 6:
      return collatz_steps(t + 5);
    default:
      return -1;
  }
}

struct Mixed {
  char tag;
  double weight;
  short parts[3];
};

__host__ __device__ __noinline__ Mixed rotate(Mixed mixed, int by) {
  mixed.parts[by % 3] += mixed.tag;
  return {char(by), mixed.weight * 2, {mixed.parts[1], mixed.parts[2], mixed.parts[0]}};
}

struct Shape {
  __host__ __device__ virtual ~Shape() {}  // NOLINT(modernize-use-equals-default): it would be host-only
  __host__ __device__ virtual int area(int side) const { return side * side; }
};
struct Triangle : Shape {
  __host__ __device__ int area(int side) const override { return side * side / 2; }
};
__host__ __device__ __noinline__ int area_of(const Shape& shape, int side) { return shape.area(side); }

__constant__ short primes[5] = {2, 3, 5, -7};
__device__ int squares[4] = {0, 1, 4, 9};
__device__ int* third_square = &squares[2];
__device__ int (*functions[2])(int) = {collatz_steps, fibonacci};
__device__ int4 vectors[2] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
extern __shared__ int dynamic[];

__device__ __noinline__ int read_through(const int* pointer) { return *pointer + 100 * __isShared(pointer); }

__device__ int from_any_space(int t) {
  const int local = 7;
  dynamic[t] = 8;
  return read_through(t % 3 == 0 ? &local : t % 3 == 1 ? &dynamic[t] : &squares[3]);
}

__device__ int mirrored(int t) {
  __shared__ char fixed[threads];
  fixed[t] = char(t);
  dynamic[t] = 1000 * t;
  __syncthreads();
  return fixed[threads - 1 - t] + dynamic[(t + 40) % threads];
}

__device__ int neighbour_across_branches(int t) {
  if (t % 2 == 0) {
    dynamic[t] = collatz_steps(t);
    __syncwarp();
    return dynamic[t + 1];
  }
  dynamic[t] = fibonacci(t % 10);
  __syncwarp();
  return dynamic[t - 1];
}

__device__ int count_under_lock(int t) {
  __shared__ int lock;
  __shared__ volatile int count;
  if (t == 0) count = lock = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  count = count + 1;
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  return count;
}

template <class T, class Update>
__device__ T after_all(T first, Update update) {
  __shared__ T cell;
  if (threadIdx.x == 0) cell = first;
  __syncthreads();
  update(&cell);
  __syncthreads();
  return cell;
}

__device__ int count_down_in_assembly(int t) {
  int sum = 0;
  asm("{ .reg .pred p; .reg .s32 n; mov.s32 n, %1;\n"
      "again: add.s32 %0, %0, n; sub.s32 n, n, 1; setp.gt.s32 p, n, 0; @p bra again; }"
      : "+r"(sum)
      : "r"(t));
  return sum;
}

__device__ int copied_asynchronously(int t) {
  cg::memcpy_async(cg::this_thread_block(), dynamic, squares, cuda::aligned_size_t<4>{sizeof squares});
  cg::wait(cg::this_thread_block());
  return dynamic[t % 4];
}

void check_threads() {
  SAME("lanes loop for different times", collatz_steps(t));
  SAME("functions recurse to different depths", fibonacci(t % 12));
  SAME("each thread has its own local array", median_of_local_array(t));
  SAME("a switch sends lanes to their own cases", dense_switch(t));
  SAME("structs pass by value", rotate(rotate({3, 1.5, {1, -2, short(t)}}, t), t + 1).parts[t % 3]);
  SAME("virtual calls diverge", t % 2 ? area_of(Shape{}, t) : area_of(Triangle{}, t));
  EXPECT("function pointers diverge", functions[t % 2](t % 10),
         t % 2 ? fibonacci(t % 10) : collatz_steps(t % 10));
  EXPECT("variables have their initial values", primes[t % 5] + third_square[t % 2],
         (std::vector{2, 3, 5, -7, 0}[t % 5]) + (t % 2 ? 9 : 4));
  EXPECT(
      "vectors load whole", [](int4 v) { return v.x * v.y + v.z * v.w; }(__ldg(&vectors[t % 2])),
      t % 2 ? 86 : 14);
  EXPECT("a generic pointer reaches every space", from_any_space(t), t % 3 == 0 ? 7 : t % 3 == 1 ? 108 : 9);
  EXPECT("assembly blocks keep their names apart", count_down_in_assembly(t) + count_down_in_assembly(t + 1),
         (t + 1) * (t + 1));
}

void check_cooperation() {
  EXPECT("static and dynamic shared memory are distinct", mirrored(t),
         threads - 1 - t + 1000 * ((t + 40) % threads));
  EXPECT("lanes meet at different warp barriers", neighbour_across_branches(t),
         t % 2 ? collatz_steps(t - 1) : fibonacci((t + 1) % 10));
  EXPECT("a spin lock within a warp makes progress", count_under_lock(t), threads);
  EXPECT("barriers count votes",
         __syncthreads_count(t % 3) + 100 * __syncthreads_and(t) + 1000 * __syncthreads_or(t == 70), 1064);
  EXPECT("a shuffle waits for slow lanes", __shfl_xor_sync(everyone, collatz_steps(t), 5),
         collatz_steps(t ^ 5));
  EXPECT("a shuffle up stops at its segment", __shfl_up_sync(everyone, t, 3, 8), t % 8 < 3 ? t : t - 3);
  EXPECT("a shuffle down stops at its segment", __shfl_down_sync(everyone, double(t), 3, 16),
         t % 16 > 12 ? t : t + 3);
  EXPECT("an indexed shuffle wraps", __shfl_sync(everyone, t, t + 1, 4), t / 4 * 4 + (t + 1) % 4);
  EXPECT("half a warp can vote", t % 2 ? __ballot_sync(0xaaaaaaaa, t % 4 == 1) : 0, t % 2 ? 0x22222222 : 0);
  EXPECT("votes span one warp", __all_sync(everyone, t) + 2 * __any_sync(everyone, t == 40),
         t < 32   ? 0
         : t < 64 ? 3
                  : 1);
  EXPECT("lanes match by value", __match_any_sync(everyone, t / 4 * (1LL << 40)), 0xfU << (t % 32 / 4 * 4));
  EXPECT("tiles reduce", cg::reduce(cg::tiled_partition<16>(cg::this_thread_block()), -t, cg::less<int>{}),
         -(t | 15));
  EXPECT("a block copies asynchronously", copied_asynchronously(t), t % 4 * (t % 4));
}

void check_atomics() {
  EXPECT("atomic sums", after_all(0.5, [t](double* x) { atomicAdd(x, t); }), threads * (threads - 1) / 2);
  EXPECT("atomic float sums", after_all(0.0F, [](float* x) { atomicAdd(x, 0.25F); }), threads / 4);
  EXPECT("atomic half sums", after_all(__half{}, [](__half* x) { atomicAdd(x, __half(2)); }), 2 * threads);
  EXPECT("signed atomic minima", after_all(0LL, [t](long long* x) { atomicMin(x, 40LL - t); }), 41 - threads);
  EXPECT("unsigned atomic maxima", after_all(0U, [t](unsigned* x) { atomicMax(x, unsigned(t - 5)); }), -1);
  EXPECT("atomic increments wrap", after_all(0U, [](unsigned* x) { atomicInc(x, 9); }), threads % 10);
  EXPECT("atomic decrements wrap", after_all(0U, [](unsigned* x) { atomicDec(x, 9); }), 10 - threads % 10);
  EXPECT("atomic bit operations", after_all(0, [t](int* x) { atomicXor(x, 1 << t % 31); }), 0x7ffffff8);
}

__global__ void place_in_grid(int* out) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  atomicAdd(&out[block * blockDim.x * blockDim.y * blockDim.z + thread], 1);
}

__global__ void greet(Mixed mixed) {
  printf("%c|%5d|%-6.2f|%s|%llx|%*d|%hd|100%%\n", mixed.tag, -42, mixed.weight, "text", 1ULL << 40, 3, 7,
         mixed.parts[2]);
}

std::string printed_by_greet() {
  std::FILE* file = std::tmpfile();
  std::fflush(stdout);
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  greet<<<1, 1>>>({'x', 2.5, {0, 0, -3}});
  const cudaError_t error = cudaDeviceSynchronize();
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  require(error);
  std::string text(100, '\0');
  std::fseek(file, 0, SEEK_SET);
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

int main() {
  check_threads();
  check_cooperation();
  check_atomics();
  const DeviceArray<int> visits{2 * 3 * 4 * 5 * 3 * 7};
  place_in_grid<<<dim3{2, 3, 4}, dim3{5, 3, 7}>>>(visits.data());
  check(std::ranges::all_of(visits.read(), [](int n) { return n == 1; }),
        "each thread of a 3D grid runs once");
  check(printed_by_greet() == "x|  -42|2.50  |text|10000000000|  7|-3|100%\n", "printf formats its values");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
