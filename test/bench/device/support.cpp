#include "support.hpp"

#include <fmt/format.h>

#include "timing.hpp"

namespace bench {

void check(cufftResult result, std::string_view what) {
  if (result == CUFFT_SUCCESS) return;
  throw std::runtime_error{fmt::format("{}: cuFFT error {}", what, static_cast<int>(result))};
}

void require(bool right, std::string_view what) {
  if (!right) throw std::runtime_error{fmt::format("wrong result: {}", what)};
}

void* Owner::allocate(std::size_t bytes) {
  void* data = nullptr;
  check(cudaMalloc(&data, bytes), "cudaMalloc");
  owned_.emplace_back(data, cudaFree);
  return data;
}

void* Owner::allocate_pinned(std::size_t bytes) {
  void* data = nullptr;
  check(cudaHostAlloc(&data, bytes, cudaHostAllocDefault), "cudaHostAlloc");
  owned_.emplace_back(data, cudaFreeHost);
  return data;
}

cudaStream_t Owner::stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  owned_.emplace_back(stream, cudaStreamDestroy);
  return stream;
}

cudaEvent_t Owner::event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  owned_.emplace_back(event, cudaEventDestroy);
  return event;
}

cufftHandle Owner::plan(cudaStream_t stream, cufftType type, std::size_t length, std::size_t batch) {
  cufftHandle plan = 0;
  int extent = static_cast<int>(length);
  check(cufftPlanMany(&plan, 1, &extent, nullptr, 1, 0, nullptr, 1, 0, type, static_cast<int>(batch)),
        "cufftPlanMany");
  owned_.emplace_back(nullptr, [plan](void*) { cufftDestroy(plan); });
  check(cufftSetStream(plan, stream), "cufftSetStream");
  return plan;
}

void compare(std::string_view title, std::string_view unit, const std::vector<Version>& versions,
             bool small) {
  for (const Version& version : versions) version.run();
  std::vector<std::vector<double>> rates(versions.size());
  for (int repeat = 0; repeat < (small ? 1 : 5); ++repeat) {
    for (std::size_t i = 0; i < versions.size(); ++i)
      rates[i].push_back(versions[i].amount / versions[i].run());
  }
  fmt::print("{}\n{:40}{:>14}{:>14}\n", title, "version", unit, "of the first");
  for (std::size_t i = 0; i < versions.size(); ++i) {
    fmt::print("{:40}{:14.1f}{:14.3f}\n", versions[i].name, median(rates[i]),
               median(rates[i]) / median(rates[0]));
  }
}

}  // namespace bench
