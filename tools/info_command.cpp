#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <sluice/core/error.hpp>
#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel_compiler.hpp>

#include "command_line.hpp"
#include "commands.hpp"

namespace sluice::tool {
namespace {

std::string version_from(cudaError_t (*query)(int*)) {
  int version = 0;
  if (query(&version) != cudaSuccess) return "unknown";
  return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

void print_devices() {
  int count = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&count); error != cudaSuccess) {
    fmt::print("Devices: 0 ({})\n", cudaGetErrorString(error));
    return;
  }
  fmt::print("Devices: {}\n", count);
  for (int device = 0; device < count; ++device) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
    fmt::print("  {}: {}, sm_{}{}, {} MiB, {} multiprocessors\n", device, properties.name, properties.major,
               properties.minor, properties.totalGlobalMem >> 20U, properties.multiProcessorCount);
  }
}

}  // namespace

int info_command(std::span<char*> words) {
  if (!parse(words, {}).operands.empty()) throw UsageError{"info takes no arguments"};
  const std::filesystem::path cache = default_cache_directory();
  fmt::print("Sluice: {}\n", SLUICE_VERSION);
  fmt::print("CUDA runtime: {}\n", version_from(cudaRuntimeGetVersion));
  fmt::print("CUDA driver: {}\n", version_from(cudaDriverGetVersion));
  fmt::print("{}", KernelCompiler::describe());
  fmt::print("Kernel cache: {}\n", cache.empty() ? "none; set SLUICE_CACHE_DIR" : one_line(cache.string()));
  print_devices();
  return 0;
}

}  // namespace sluice::tool
