// Stream-ordered allocation, from each device's default pool.
#include "api/allocation.hpp"
#include "api/call.hpp"

namespace sluice::sim {
namespace {

constexpr std::uint64_t first_pool = std::uint64_t{0x58} << 48;

Device& owner(Simulator& sim, cudaMemPool_t pool) {
  const std::uint64_t index = address_of(pool) - first_pool;
  require(index < sim.devices.size());
  return sim.devices[index];
}

std::shared_ptr<Stream> stream_outside_capture(Simulator& sim, cudaStream_t handle) {
  auto stream = sim.stream(handle);
  if (stream->capture)
    sim.unsupported(this_thread().call + std::string{" in a capture is not simulated; run this on a GPU"});
  return stream;
}

cudaError_t allocate(const char* name, void** pointer, std::size_t size, cudaMemPool_t pool,
                     cudaStream_t handle) {
  return call({name}, [&](Simulator& sim) {
    const auto stream = stream_outside_capture(sim, handle);
    output(pointer) = nullptr;
    if (size == 0) return;
    const auto allocation =
        sim.allocate(Space::pool, size, name, pool != nullptr ? owner(sim, pool).index : stream->device);
    // As a write, it makes a race of any use that is not ordered after it.
    sim.submit(stream, Operation::Kind::device, [&sim, allocation](Operation& operation) {
      sim.checker.touch(operation, *allocation, Access::write, {0, allocation->size});
      return Progress::finished;
    });
    *pointer = pointer_to(allocation->base);
  });
}

cudaError_t default_pool(const char* name, cudaMemPool_t* pool, int device) {
  return call({name, Needs::device}, [&](Simulator& sim) {
    output(pool) = pointer_to<cudaMemPool_t>(first_pool + static_cast<unsigned>(sim.device(device).index));
  });
}

std::uint64_t& counter(Simulator& sim, Pool& pool, cudaMemPoolAttr attribute) {
  switch (attribute) {
    case cudaMemPoolAttrReleaseThreshold:
      return pool.release_threshold;
    case cudaMemPoolAttrReservedMemCurrent:
      return pool.reserved;
    case cudaMemPoolAttrReservedMemHigh:
      return pool.reserved_high;
    case cudaMemPoolAttrUsedMemCurrent:
      return pool.used;
    case cudaMemPoolAttrUsedMemHigh:
      return pool.used_high;
    default:
      sim.unsupported("memory pool attribute " + std::to_string(attribute) +
                      " is not simulated; run this on a GPU");
  }
}

bool is_reuse_policy(cudaMemPoolAttr attribute) {
  return attribute >= cudaMemPoolReuseFollowEventDependencies &&
         attribute <= cudaMemPoolReuseAllowInternalDependencies;
}

}  // namespace

extern "C" {

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return allocate(__func__, pointer, size, nullptr, stream);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return allocate(__func__, pointer, size, pool, stream);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return call({.name = __func__, .releases = address_of(pointer)}, [&](Simulator& sim) {
    const auto stream = stream_outside_capture(sim, handle);
    if (pointer == nullptr) return;
    const auto allocation = find_to_free(sim, pointer, {Space::pool, Space::device});
    Pool& pool = sim.device(allocation->device).pool;
    const std::uint64_t pooled = allocation->space == Space::pool ? allocation->size : 0;
    sim.release(*allocation);
    pool.freeing += pooled;
    sim.submit(stream, Operation::Kind::bookkeeping, [&sim, &pool, pooled, allocation](Operation& operation) {
      pool.freeing -= pooled;
      sim.checker.free(*allocation, operation.label, operation.clock);
      return Progress::finished;
    });
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return default_pool(__func__, pool, device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return default_pool(__func__, pool, device);
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
  return call({__func__}, [&](Simulator& sim) { owner(sim, pool).pool.trim(keep); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call({__func__}, [&](Simulator& sim) {
    Pool& pool = owner(sim, handle).pool;
    if (is_reuse_policy(attribute)) {
      output(static_cast<int*>(value)) = pool.reuse_policies.at(attribute - 1);
    } else {
      output(static_cast<std::uint64_t*>(value)) = counter(sim, pool, attribute);
    }
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call({__func__}, [&](Simulator& sim) {
    Pool& pool = owner(sim, handle).pool;
    if (is_reuse_policy(attribute)) {
      pool.reuse_policies.at(attribute - 1) = output(static_cast<int*>(value));
      return;
    }
    const std::uint64_t number = output(static_cast<std::uint64_t*>(value));
    const bool high_mark =
        attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
    require(attribute == cudaMemPoolAttrReleaseThreshold || (high_mark && number == 0));
    counter(sim, pool, attribute) = number;
  });
}

}  // extern "C"
}  // namespace sluice::sim
