// What a device says of itself: the limits of a real one, and few multiprocessors, which keeps grids small.
#include <climits>
#include <cstdio>
#include <cstring>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

int attribute(const Device& device, cudaDeviceAttr which) {
  switch (which) {
    case cudaDevAttrComputeCapabilityMajor:
      return static_cast<int>(device.arch / 10);
    case cudaDevAttrComputeCapabilityMinor:
      return static_cast<int>(device.arch % 10);
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY:
      return max_block_threads;
    case cudaDevAttrMaxBlockDimZ:
      return max_block_depth;
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxPitch:
      return INT_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ:
      return max_grid_height;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return default_shared_bytes;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      return device.max_shared_bytes();
    case cudaDevAttrTotalConstantMemory:
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
      return 65536;
    case cudaDevAttrWarpSize:
    case cudaDevAttrTexturePitchAlignment:
      return 32;
    case cudaDevAttrTextureAlignment:
    case cudaDevAttrGlobalMemoryBusWidth:
      return 256;
    case cudaDevAttrMultiProcessorCount:
      return multiprocessors;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      return multiprocessor_threads;
    case cudaDevAttrMaxBlocksPerMultiprocessor:
      return multiprocessor_blocks;
    case cudaDevAttrClockRate:
    case cudaDevAttrMemoryClockRate:
      return 1'000'000;
    case cudaDevAttrL2CacheSize:
      return 4 << 20;
    case cudaDevAttrPciBusId:
      return device.index + 1;
    case cudaDevAttrAsyncEngineCount:
      return 2;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrMemoryPoolsSupported:
    case cudaDevAttrCooperativeLaunch:
#if CUDART_VERSION >= 13000
    case cudaDevAttrHostMemoryPoolsSupported:
    case cudaDevAttrHostNumaMemoryPoolsSupported:
#endif
      return 1;
    default:
      // The rest are features that the simulator lacks, and their limits.
      require(which > 0 && which < cudaDevAttrMax);
      return 0;
  }
}

cudaDeviceProp properties(const Device& device) {
  const auto get = [&](cudaDeviceAttr which) { return attribute(device, which); };
  const auto size = [&](cudaDeviceAttr which) { return static_cast<size_t>(get(which)); };
  cudaDeviceProp result{};
  std::snprintf(result.name, sizeof result.name, "sluice-sim sm_%u", device.arch);
  result.uuid.bytes[0] = static_cast<char>(device.index + 1);
  result.totalGlobalMem = device.memory;
  result.major = get(cudaDevAttrComputeCapabilityMajor);
  result.minor = get(cudaDevAttrComputeCapabilityMinor);
  result.maxThreadsPerBlock = result.maxThreadsDim[0] = result.maxThreadsDim[1] = max_block_threads;
  result.maxThreadsDim[2] = max_block_depth;
  result.maxGridSize[0] = get(cudaDevAttrMaxGridDimX);
  result.maxGridSize[1] = result.maxGridSize[2] = max_grid_height;
  result.memPitch = size(cudaDevAttrMaxPitch);
  result.sharedMemPerBlock = size(cudaDevAttrMaxSharedMemoryPerBlock);
  result.sharedMemPerBlockOptin = size(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  result.sharedMemPerMultiprocessor = size(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  result.totalConstMem = size(cudaDevAttrTotalConstantMemory);
  result.regsPerBlock = get(cudaDevAttrMaxRegistersPerBlock);
  result.regsPerMultiprocessor = get(cudaDevAttrMaxRegistersPerMultiprocessor);
  result.warpSize = get(cudaDevAttrWarpSize);
  result.textureAlignment = size(cudaDevAttrTextureAlignment);
  result.texturePitchAlignment = size(cudaDevAttrTexturePitchAlignment);
  result.memoryBusWidth = get(cudaDevAttrGlobalMemoryBusWidth);
  result.multiProcessorCount = get(cudaDevAttrMultiProcessorCount);
  result.maxThreadsPerMultiProcessor = multiprocessor_threads;
  result.maxBlocksPerMultiProcessor = multiprocessor_blocks;
  result.l2CacheSize = get(cudaDevAttrL2CacheSize);
  result.pciBusID = get(cudaDevAttrPciBusId);
  result.asyncEngineCount = get(cudaDevAttrAsyncEngineCount);
  result.canMapHostMemory = result.concurrentKernels = result.unifiedAddressing =
      result.streamPrioritiesSupported = 1;
  result.managedMemory = result.concurrentManagedAccess = result.canUseHostPointerForRegisteredMem = 1;
  result.hostRegisterSupported = result.memoryPoolsSupported = result.cooperativeLaunch = 1;
  return result;
}

}  // namespace

extern "C" {

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  return call({__func__, Needs::runtime},
              [&](Simulator& sim) { output(value) = attribute(sim.device(device), which); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
  return call({__func__, Needs::runtime},
              [&](Simulator& sim) { output(result) = properties(sim.device(device)); });
}

#if CUDART_VERSION >= 13000
// For programs built with CUDA 12, whose structure has some more members between the same runs of members.
cudaError_t cudaGetDeviceProperties_v2(std::byte* result, int device) {
  return call({__func__, Needs::runtime}, [&](Simulator& sim) {
    constexpr std::size_t size = 1032;
    const cudaDeviceProp now = properties(sim.device(device));
    std::memset(&output(result), 0, size);
    const auto copy = [&](std::size_t offset, const auto& first, const auto& last) {
      const auto* from = reinterpret_cast<const std::byte*>(&now) + (address_of(&first) - address_of(&now));
      std::memcpy(result + offset, from, address_of(&last) + sizeof last - address_of(&first));
    };
    copy(0, now.name, now.maxGridSize);
    copy(352, now.totalConstMem, now.texturePitchAlignment);
    copy(388, now.multiProcessorCount, now.multiProcessorCount);
    copy(396, now.integrated, now.canMapHostMemory);
    copy(420, now.maxTexture2D, now.unifiedAddressing);
    copy(612, now.memoryBusWidth, now.hostNativeAtomicSupported);
    copy(672, now.pageableMemoryAccess, now.cooperativeLaunch);
    copy(696, now.sharedMemPerBlockOptin, now.unifiedFunctionPointers);
  });
}
#endif

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  return call({__func__, Needs::runtime}, [&](Simulator& sim) {
    require(text != nullptr && length > 0);
    std::snprintf(text, static_cast<size_t>(length), "0000:%02X:00.0",
                  attribute(sim.device(device), cudaDevAttrPciBusId));
  });
}

}  // extern "C"
}  // namespace sluice::sim
