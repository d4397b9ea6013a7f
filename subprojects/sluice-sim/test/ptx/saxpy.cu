// Measures how many elements a second one saxpy kernel gets through, from launch to completion.
#include <algorithm>
#include <chrono>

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
    const auto start = std::chrono::steady_clock::now();
    saxpy<<<count / 256, 256>>>(count, 2, x.data(), y.data());
    require(cudaStreamSynchronize(nullptr));
    rates.push_back(count / std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count());
  }
  std::ranges::sort(rates);
  std::printf("saxpy: %.1f million elements a second (median of %d launches of %d; target %.0f)\n",
              rates[rounds / 2] / 1e6, rounds, count, target / 1e6);
  check(std::ranges::count(y.read(), 3.0F * rounds) == count, "every element is right");
  check(rates[rounds / 2] >= target, "the rate meets its target");
  return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
