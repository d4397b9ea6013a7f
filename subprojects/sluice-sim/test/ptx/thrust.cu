// Thrust's and CUB's device-wide algorithms give the standard library's results. Only CUB's can be captured.
// With any argument, it checks only the captures.
#include <algorithm>
#include <numeric>
#include <random>

#include <cub/device/device_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

#include "check.cuh"

// Thrust merges for a comparison that it does not know, and sorts by radix otherwise.
struct ByLowByte {
  __host__ __device__ bool operator()(int a, int b) const { return (a & 255) < (b & 255); }
};

struct Halve {
  __host__ __device__ int operator()(int a) const { return a / 2; }
};

int main(int argc, char** /*argv*/) {
  // Many tiles and a ragged last one, so that blocks look back at those before them.
  constexpr int count = 50'003;
  std::mt19937_64 random{test_seed()};
  std::vector<int> host(count);
  for (int& value : host) value = int(random() % 40'000) - 20'000;
  const DeviceArray<int> device{host};
  int* const first = device.data();

  const DeviceArray<int> sum{1};
  std::size_t bytes = 0;
  require(cub::DeviceReduce::Sum(nullptr, bytes, first, sum.data(), count));
  const DeviceArray<char> scratch{bytes};
  require(cub::DeviceReduce::Sum(scratch.data(), bytes, first, sum.data(), count));
  check(sum.read()[0] == std::reduce(host.begin(), host.end()), "CUB sums");

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  require(cudaStreamCreate(&stream));
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  require(cub::DeviceReduce::Sum(scratch.data(), bytes, first + 1, sum.data(), count - 1, stream));
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiate(&executable, graph));
  require(cudaGraphLaunch(executable, stream));
  check(sum.read()[0] == std::reduce(host.begin() + 1, host.end()), "CUB can be captured");

  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  try {
    thrust::transform(thrust::cuda::par.on(stream), first, first + count, first, Halve{});
    check(false, "Thrust waits for its stream, which a capture refuses");
  } catch (const thrust::system_error&) {
    check(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated,
          "Thrust ruins a capture");
    cudaGetLastError();
  }

  if (argc > 1) return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;

  thrust::transform(thrust::device, first, first + count, first, Halve{});
  std::ranges::transform(host, host.begin(), Halve{});
  check(device.read() == host, "Thrust transforms");

  thrust::inclusive_scan(thrust::device, first, first + count, first);
  std::inclusive_scan(host.begin(), host.end(), host.begin());
  check(device.read() == host, "Thrust scans");

  thrust::stable_sort(thrust::device, first, first + count, ByLowByte{});
  std::ranges::stable_sort(host, ByLowByte{});
  check(device.read() == host, "Thrust sorts by merging");

  thrust::sort(thrust::device, first, first + count);
  std::ranges::sort(host);
  check(device.read() == host, "Thrust sorts by radix");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
