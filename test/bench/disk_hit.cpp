#include <sstream>

#include <fmt/format.h>

#include <sluice/jit/kernel_cache.hpp>
#include <sluice/runtime/runtime.hpp>

#include "process.hpp"
#include "studies.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr std::string_view tiny = "__global__ void step(float* x) { x[threadIdx.x] += 1; }";
constexpr std::string_view with_complex = R"(
#include <cuda/std/complex>
__global__ void step(cuda::std::complex<float>* z) { z[threadIdx.x] *= z[threadIdx.x]; }
)";

double request_in_new_process(const char* kernel, sluice::KernelOrigin wanted) {
  std::istringstream answer{output_of({this_program(), "--first-request", kernel})};
  double seconds = 0;
  int origin = 0;
  if (!(answer >> seconds >> origin) || origin != static_cast<int>(wanted)) {
    throw std::runtime_error{fmt::format("the {} kernel came from the wrong place", kernel)};
  }
  return 1e3 * seconds;
}

}  // namespace

void time_first_request(std::string_view kernel) {
  sluice::Runtime runtime;
  const auto start = Clock::now();
  sluice::KernelCache cache{runtime};
  const sluice::KernelSource source{kernel == "tiny" ? tiny : with_complex};
  const sluice::KernelOrigin origin = cache.get(0, source, "step").origin();
  fmt::print("{} {}\n", seconds_since(start), static_cast<int>(origin));
}

void study_disk_hit() {
  fmt::print("A new process makes a cache and a source, and gets a kernel, in ms\n");
  fmt::print("{:10}{:>10}{:>10}\n", "kernel", "compile", "disk hit");
  for (const char* kernel : {"tiny", "complex"}) {
    const double compile = request_in_new_process(kernel, sluice::KernelOrigin::compiler);
    std::vector<double> hits(9);
    for (double& hit : hits) hit = request_in_new_process(kernel, sluice::KernelOrigin::store);
    fmt::print("{:10}{:10.0f}{:10.2f}\n", kernel, compile, median(hits));
  }
}

}  // namespace bench
