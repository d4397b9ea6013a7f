// Measures the process's memory over a million checked operations, none of which the host waits for.
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>

#include <cuda_runtime_api.h>
#include <unistd.h>

#include "kernels.hpp"

namespace {

double resident_mebibytes() {
  long size = 0;
  long resident = 0;
  std::ifstream{"/proc/self/statm"} >> size >> resident;
  return static_cast<double>(resident * getpagesize()) / (1 << 20);
}

}  // namespace

int main() {
  constexpr int operations = 1'000'000;
  constexpr int elements = 4096;
  constexpr int part = 32;
  std::array<cudaStream_t, 4> streams{};
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  void* memory = nullptr;
  cudaMalloc(&memory, 2 * elements * sizeof(int));
  auto* data = static_cast<int*>(memory);

  const auto start = std::chrono::steady_clock::now();
  double warm = 0;
  double last = 0;
  for (int i = 1; i <= operations; ++i) {
    cudaStream_t stream = streams.at(i % streams.size());
    int* place = data + i * 37 % (elements - part);
    cudaStreamWaitEvent(stream, event);
    if (i % 3 == 0) fixtures::fill(stream, place, part, i);
    if (i % 3 == 1) cudaMemsetAsync(place, 0, part * sizeof(int), stream);
    if (i % 3 == 2) cudaMemcpyAsync(place + elements, place, part * sizeof(int), cudaMemcpyDefault, stream);
    cudaEventRecord(event, stream);
    if (i % (operations / 10) != 0) continue;
    last = resident_mebibytes();
    if (warm == 0) warm = last;
    std::printf("%7d operations: %.1f MiB resident\n", i, last);
  }
  const bool sound = cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess;
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  std::printf("%.1f us an operation; grew by %.1f MiB after the first tenth\n", time.count() / operations,
              last - warm);
  return sound && last - warm < 4 ? 0 : 1;
}
