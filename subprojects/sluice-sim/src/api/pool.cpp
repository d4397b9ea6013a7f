// Stream-ordered allocation: memory pools, and the accounts of the memory of graphs.
#include "api/allocation.hpp"
#include "api/call.hpp"
#include "memory_tasks.hpp"

namespace sluice::sim {
namespace {

std::shared_ptr<Pool> find_pool(Simulator& sim, cudaMemPool_t handle) {
  return sim.find(sim.pools, address_of(handle), "a memory pool", cudaErrorInvalidValue);
}

cudaError_t allocate(const char* name, void** pointer, std::size_t size, std::optional<cudaMemPool_t> chosen,
                     cudaStream_t handle) {
  return call({name}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    const auto pool = find_pool(sim, chosen.value_or(sim.device(stream->device).current_pool));
    output(pointer) = nullptr;
    if (size == 0) return;
    require(!stream->capture || !pool->on_host, cudaErrorNotSupported);
    const auto task = stream->capture
                          ? std::make_shared<AllocateTask>(sim, sim.device(pool->device), size, pool->access)
                          : std::make_shared<AllocateTask>(sim, pool, size);
    sim.submit(stream, task);
    *pointer = pointer_to(task->allocation->base);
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

void set_counter(Simulator& sim, Pool& pool, cudaMemPoolAttr attribute, const void* value) {
  const std::uint64_t number = input(static_cast<const std::uint64_t*>(value));
  const bool high_mark =
      attribute == cudaMemPoolAttrReservedMemHigh || attribute == cudaMemPoolAttrUsedMemHigh;
  require(attribute == cudaMemPoolAttrReleaseThreshold || (high_mark && number == 0));
  counter(sim, pool, attribute) = number;
}

cudaMemPoolAttr pool_attribute(cudaGraphMemAttributeType attribute) {
  constexpr std::array attributes{cudaMemPoolAttrUsedMemCurrent, cudaMemPoolAttrUsedMemHigh,
                                  cudaMemPoolAttrReservedMemCurrent, cudaMemPoolAttrReservedMemHigh};
  const auto index = static_cast<std::size_t>(attribute);
  require(index < attributes.size());
  return attributes.at(index);
}

bool is_reuse_policy(cudaMemPoolAttr attribute) {
  return attribute >= cudaMemPoolReuseFollowEventDependencies &&
         attribute <= cudaMemPoolReuseAllowInternalDependencies;
}

}  // namespace

extern "C" {

cudaError_t cudaMallocAsync(void** pointer, size_t size, cudaStream_t stream) {
  return allocate(__func__, pointer, size, {}, stream);
}

cudaError_t cudaMallocFromPoolAsync(void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
  return allocate(__func__, pointer, size, pool, stream);
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t handle) {
  return call({.name = __func__, .releases = address_of(pointer)}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    if (pointer == nullptr) return;
    if (stream->capture)
      return sim.submit(stream, std::make_shared<FreeTask>(sim, *stream->capture->graph, pointer));
    const auto allocation = find_to_free(sim, pointer, {Space::pool, Space::host_pool, Space::device});
    sim.submit(stream, std::make_shared<FreeTask>(allocation));
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* handle, const cudaMemPoolProps* properties) {
  return call({.name = __func__, .unsafe_in_capture = true}, [&](Simulator& sim) {
    const cudaMemLocation where = input(properties).location;
    const bool on_host = where.type == cudaMemLocationTypeHostNuma ||
                         (where.type == cudaMemLocationTypeHost && CUDART_VERSION >= 13000);
    require(handle != nullptr && properties->allocType == cudaMemAllocationTypePinned);
    require(on_host ? where.id == 0 : where.type == cudaMemLocationTypeDevice);
    require(properties->handleTypes == cudaMemHandleTypeNone, cudaErrorNotSupported);
    const auto pool = sim.device(where.id).make_pool(on_host);
    if (properties->maxSize != 0) pool->limit = properties->maxSize;
    *handle = pointer_to<cudaMemPool_t>(sim.add(sim.pools, pool));
  });
}

// The pool's accounts stay with its device until its last block has been freed.
cudaError_t cudaMemPoolDestroy(cudaMemPool_t handle) {
  return call({.name = __func__, .unsafe_in_capture = true, .releases = address_of(handle)},
              [&](Simulator& sim) {
                const auto pool = find_pool(sim, handle);
                Device& device = sim.device(pool->device);
                require(handle != device.default_pool);
                if (handle == device.current_pool) device.current_pool = device.default_pool;
                pool->destroyed = true;
                pool->release_threshold = 0;
                pool->trim(0);
                sim.pools.remove(address_of(handle));
              });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call({__func__, Needs::device},
              [&](Simulator& sim) { output(pool) = sim.device(device).default_pool; });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return call({__func__, Needs::device},
              [&](Simulator& sim) { output(pool) = sim.device(device).current_pool; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t handle) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    const auto pool = find_pool(sim, handle);
    require(!pool->on_host && pool->device == sim.device(device).index);
    sim.device(device).current_pool = handle;
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t handle, const cudaMemAccessDesc* changes, size_t count) {
  return call({.name = __func__, .unsafe_in_capture = true}, [&](Simulator& sim) {
    const auto pool = find_pool(sim, handle);
    require(changes != nullptr || count == 0);
    std::uint32_t access = pool->access;
    for (size_t i = 0; i < count; ++i) {
      require(changes[i].location.type == cudaMemLocationTypeDevice);
      const Device& user = sim.device(changes[i].location.id);
      const bool grants = changes[i].flags == cudaMemAccessFlagsProtReadWrite;
      require(grants || changes[i].flags == cudaMemAccessFlagsProtNone);
      if (!pool->on_host) {
        const bool unreachable = grants && pool->reserved != 0 && !has_bit(user.peers, pool->device);
        require(user.index == pool->device ? grants : !unreachable, cudaErrorInvalidDevice);
      }
      access = grants ? access | 1U << user.index : access & ~(1U << user.index);
    }
    pool->access = access;
  });
}

cudaError_t cudaMemPoolGetAccess(cudaMemAccessFlags* flags, cudaMemPool_t handle, cudaMemLocation* location) {
  return call({__func__}, [&](Simulator& sim) {
    const auto pool = find_pool(sim, handle);
    const bool granted = input(location).type == cudaMemLocationTypeDevice
                             ? has_bit(pool->access, sim.device(location->id).index)
                             : pool->on_host;
    output(flags) = granted ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
  return call({.name = __func__, .unsafe_in_capture = true},
              [&](Simulator& sim) { find_pool(sim, pool)->trim(keep); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call({.name = __func__, .unsafe_in_capture = true}, [&](Simulator& sim) {
    const auto pool = find_pool(sim, handle);
    if (is_reuse_policy(attribute)) {
      output(static_cast<int*>(value)) = pool->reuse_policies.at(attribute - 1);
    } else {
      output(static_cast<std::uint64_t*>(value)) = counter(sim, *pool, attribute);
    }
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t handle, cudaMemPoolAttr attribute, void* value) {
  return call({.name = __func__, .unsafe_in_capture = true}, [&](Simulator& sim) {
    const auto pool = find_pool(sim, handle);
    if (is_reuse_policy(attribute)) {
      pool->reuse_policies.at(attribute - 1) = input(static_cast<int*>(value));
    } else {
      set_counter(sim, *pool, attribute, value);
    }
  });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
  return call({__func__, Needs::device}, [&](Simulator& sim) { sim.device(device).graph_memory->trim(0); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void* value) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    output(static_cast<std::uint64_t*>(value)) =
        counter(sim, *sim.device(device).graph_memory, pool_attribute(attribute));
  });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, cudaGraphMemAttributeType attribute, void* value) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    set_counter(sim, *sim.device(device).graph_memory, pool_attribute(attribute), value);
  });
}

}  // extern "C"
}  // namespace sluice::sim
