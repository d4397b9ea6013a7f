// Measures the simulator: saxpy elements for each second of the process's CPU time, from launch to
// completion. That is the rate on one core, however busy the machine is.
#include <algorithm>
#include <ctime>

#include "check.cuh"

__global__ void saxpy(int count, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = a * x[i] + y[i];
}

int main() {
  constexpr int count = 1 << 24;
  constexpr int rounds = 5;
  constexpr double target = 20e6;
  const DeviceArray<float> x{std::vector<float>(count, 1.5F)};
  const DeviceArray<float> y{count};
  std::vector<double> rates;
  for (int round = 0; round < rounds; ++round) {
    const std::clock_t start = std::clock();
    saxpy<<<count / 256, 256>>>(count, 2, x.data(), y.data());
    require(cudaStreamSynchronize(nullptr));
    rates.push_back(double{count} * CLOCKS_PER_SEC / double(std::clock() - start));
  }
  std::ranges::sort(rates);
  std::printf("saxpy: %.1f million elements a CPU second (median of %d launches of %d; target %.0f)\n",
              rates[rounds / 2] / 1e6, rounds, count, target / 1e6);
  check(std::ranges::count(y.read(), 3.0F * rounds) == count, "every element is right");
  check(rates[rounds / 2] >= target, "the rate meets its target");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
