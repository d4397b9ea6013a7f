// Device memory is only addresses, and a count of the bytes behind them. Pinned memory is the heap's.

#include <cstdlib>
#include <map>
#include <mutex>

#include <cuda_runtime_api.h>

#include "counters.hpp"
#include "null_cuda.hpp"

namespace null_cuda {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t device_bytes = std::size_t{16} << 30;
constexpr std::uintptr_t first_address = std::uintptr_t{1} << 60;

std::size_t aligned(std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; }

class Device {
 public:
  cudaError_t allocate(void** data, std::size_t bytes) {
    const std::scoped_lock lock{mutex_};
    if (bytes > device_bytes - use_.bytes) return cudaErrorMemoryAllocation;
    *data = reinterpret_cast<void*>(next_address_);
    next_address_ += aligned(bytes + 1);
    sizes_[*data] = bytes;
    use_.bytes += bytes;
    use_.peak_bytes = std::max(use_.peak_bytes, use_.bytes);
    return cudaSuccess;
  }

  cudaError_t free(void* data) {
    const std::scoped_lock lock{mutex_};
    const auto allocation = sizes_.extract(data);
    if (allocation.empty()) return data == nullptr ? cudaSuccess : cudaErrorInvalidValue;
    use_.bytes -= allocation.mapped();
    return cudaSuccess;
  }

  DeviceMemory use() {
    const std::scoped_lock lock{mutex_};
    return use_;
  }

  void reset_peak() {
    const std::scoped_lock lock{mutex_};
    use_.peak_bytes = use_.bytes;
  }

 private:
  std::mutex mutex_;
  std::map<void*, std::size_t> sizes_;
  std::uintptr_t next_address_ = first_address;
  DeviceMemory use_;
};

// Never destroyed, since a caller's static destructor may free memory.
Device& device() {
  static auto* const only = new Device;
  return *only;
}

}  // namespace

DeviceMemory device_memory() { return device().use(); }

void reset_peak() { device().reset_peak(); }

}  // namespace null_cuda

using null_cuda::count;
using null_cuda::device;

cudaError_t cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  *total_bytes = null_cuda::device_bytes;
  *free_bytes = *total_bytes - device().use().bytes;
  return count<cudaError_t>("cudaMemGetInfo");
}

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  count<cudaError_t>("cudaMalloc");
  return device().allocate(data, bytes);
}

cudaError_t cudaFree(void* data) {
  count<cudaError_t>("cudaFree");
  return device().free(data);
}

cudaError_t cudaMallocAsync(void** data, std::size_t bytes, cudaStream_t /*stream*/) {
  count<cudaError_t>("cudaMallocAsync");
  return device().allocate(data, bytes);
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t /*stream*/) {
  count<cudaError_t>("cudaFreeAsync");
  return device().free(data);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int /*device*/) {
  *pool = reinterpret_cast<cudaMemPool_t>(&device());
  return count<cudaError_t>("cudaDeviceGetMemPool");
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, std::size_t /*kept_bytes*/) {
  return count<cudaError_t>("cudaMemPoolTrimTo");
}

cudaError_t cudaHostAlloc(void** data, std::size_t bytes, unsigned /*flags*/) {
  *data = std::aligned_alloc(null_cuda::alignment, null_cuda::aligned(bytes));
  return *data != nullptr ? count<cudaError_t>("cudaHostAlloc") : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void* data) {
  std::free(data);
  return count<cudaError_t>("cudaFreeHost");
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  const bool on_device = reinterpret_cast<std::uintptr_t>(pointer) >= null_cuda::first_address;
  attributes->type = on_device ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return count<cudaError_t>("cudaPointerGetAttributes");
}
