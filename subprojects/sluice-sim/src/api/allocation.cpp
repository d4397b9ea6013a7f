#include "api/allocation.hpp"

#include "api/call.hpp"

namespace sluice::sim {
namespace {

constexpr std::size_t pitch_alignment = 512;

Call heavy(const char* name) { return {.name = name, .unsafe_in_capture = true, .may_synchronize = true}; }

Call freeing(const char* name, const void* pointer) {
  return {.name = name, .unsafe_in_capture = true, .releases = address_of(pointer)};
}

cudaError_t allocate(const char* name, Space space, void** pointer, std::size_t size, unsigned flags = 0) {
  return call(heavy(name), [&](Simulator& sim) {
    output(pointer) = nullptr;
    if (size == 0) return;
    const auto allocation = sim.allocate(space, size, name, this_thread().device);
    allocation->flags = flags;
    *pointer = pointer_to(allocation->base);
  });
}

std::shared_ptr<Allocation> find_live(Simulator& sim, const void* pointer) {
  auto allocation = sim.memory.find(address_of(pointer));
  return allocation && (!allocation->released || allocation->kept) ? allocation : nullptr;
}

std::shared_ptr<Allocation> find_host(Simulator& sim, const void* pointer) {
  auto allocation = find_live(sim, pointer);
  require(allocation && allocation->on_host());
  return allocation;
}

/// CUDA says only that a free may wait for the device, but Thrust frees its temporaries under queued kernels.
/// So the memory outlasts the work queued so far, while the host neither waits nor learns anything.
void free_after_queued_work(Simulator& sim, const std::shared_ptr<Allocation>& allocation) {
  if (sim.settings.strict_free || allocation->pool) return sim.free_now(*allocation);
  if (std::ranges::all_of(sim.ordering.streams(), [](const auto& stream) { return stream->queue.empty(); })) {
    allocation->shadow = {};
    return sim.free_now(*allocation);
  }
  sim.release(*allocation);
  if (allocation->space == Space::registered) sim.memory.disown(allocation);
  allocation->pending_free = sim.ordering.host_label(this_thread().call);
  sim.ordering.after_all(this_thread().call, [&sim, allocation](Operation& operation) {
    sim.checker.free(*allocation, operation.label, operation.clock);
    return Progress::finished;
  });
}

cudaError_t allocate_rows(const char* name, void** pointer, size_t* pitch, size_t width, size_t height,
                          size_t depth) {
  const size_t row = (width + pitch_alignment - 1) / pitch_alignment * pitch_alignment;
  size_t size = 0;
  if (row < width || __builtin_mul_overflow(row, height, &size) || __builtin_mul_overflow(size, depth, &size))
    size = SIZE_MAX;
  if (pitch != nullptr) *pitch = row;
  return allocate(name, Space::device, pitch != nullptr ? pointer : nullptr, size);
}

/// A free that waits for the device is no more allowed during another thread's capture than any such wait.
void wait_to_free(Simulator& sim, int device) {
  if (sim.settings.hidden_synchronization || sim.settings.driver_lock) {
    sim.forbid_captures(
        [&](const Capture& capture) { return capture.uses(device) && !capture.on_this_thread(); });
  }
  sim.may_hold_up_threads(device);
}

cudaError_t hint(const char* name, const void* pointer) {
  return call({name}, [&](Simulator& sim) { require(find_host(sim, pointer)->space == Space::managed); });
}

}  // namespace

std::shared_ptr<Allocation> find_to_free(Simulator& sim, const void* pointer,
                                         std::initializer_list<Space> spaces) {
  auto allocation = sim.memory.find(address_of(pointer));
  require(allocation && allocation->base == address_of(pointer) && !allocation->internal &&
          std::ranges::count(spaces, allocation->space) != 0);
  if (allocation->released) {
    sim.findings.report("use-after-free",
                        this_thread().call + (" freed again an allocation of " + allocation->describe()));
    throw Refusal{cudaErrorInvalidValue};
  }
  return allocation;
}

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
  return allocate(__func__, Space::device, pointer, size);
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
  return allocate(__func__, Space::managed, pointer, size, flags);
}

cudaError_t cudaMallocHost(void** pointer, size_t size) {
  return allocate(__func__, Space::pinned, pointer, size);
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
  return allocate(__func__, Space::pinned, pointer, size, flags);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  return allocate_rows(__func__, pointer, pitch, width, height, 1);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* memory, cudaExtent box) {
  if (memory == nullptr) return allocate(__func__, Space::device, nullptr, 0);
  *memory = {nullptr, 0, box.width, box.height};
  return allocate_rows(__func__, &memory->ptr, &memory->pitch, box.width, box.height, box.depth);
}

cudaError_t cudaFree(void* pointer) {
  return call(freeing(__func__, pointer), [&](Simulator& sim) {
    if (pointer == nullptr) return;
    const auto known = find_live(sim, pointer);
    if (known && !known->pool) wait_to_free(sim, known->device);
    free_after_queued_work(
        sim, find_to_free(sim, pointer, {Space::device, Space::managed, Space::pool, Space::host_pool}));
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call(freeing(__func__, pointer), [&](Simulator& sim) {
    sim.may_hold_up_threads(this_thread().device);
    if (pointer != nullptr) free_after_queued_work(sim, find_to_free(sim, pointer, {Space::pinned}));
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
  return call(heavy(__func__), [&](Simulator& sim) {
    require(pointer != nullptr && size != 0 && !sim.memory.reserves(address_of(pointer)));
    require(!sim.memory.overlaps(address_of(pointer), size), cudaErrorHostMemoryAlreadyRegistered);
    const auto allocation = sim.memory.adopt(pointer, size, this_thread().device);
    allocation->origin = this_thread().call;
    allocation->flags = flags;
    sim.uncounted.erase(allocation->base);
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return call(freeing(__func__, pointer), [&](Simulator& sim) {
    sim.may_hold_up_threads(this_thread().device);
    // The program may give the memory back to the system next, so what can run has to run first.
    if (!sim.settings.strict_free) sim.scheduler.drain();
    require(find_live(sim, pointer) != nullptr, cudaErrorHostMemoryNotRegistered);
    free_after_queued_work(sim, find_to_free(sim, pointer, {Space::registered}));
  });
}

cudaError_t cudaHostGetDevicePointer(void** device_pointer, void* pointer, unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    require(find_host(sim, pointer) && flags == 0);
    output(device_pointer) = pointer;
  });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
  return call({__func__},
              [&](Simulator& sim) { output(flags) = find_host(sim, pointer)->flags | cudaHostAllocMapped; });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    // Member by member, since the structure is shorter in CUDA 12.
    output(attributes).type = cudaMemoryTypeUnregistered;
    attributes->devicePointer = attributes->hostPointer = nullptr;
    attributes->device = cudaInvalidDeviceId;
    const auto allocation = find_live(sim, pointer);
    if (!allocation) return;
    attributes->type = allocation->on_host() ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
    if (allocation->space == Space::managed) attributes->type = cudaMemoryTypeManaged;
    attributes->device = allocation->device;
    attributes->devicePointer = const_cast<void*>(pointer);
    if (allocation->on_host()) attributes->hostPointer = attributes->devicePointer;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call({__func__}, [&](Simulator& sim) {
    if (free != nullptr) *free = sim.current_device().free_bytes();
    if (total != nullptr) *total = sim.current_device().memory;
  });
}

// Managed memory never moves here, so advice on where to keep it changes nothing.
#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t, cudaMemLocation, unsigned, cudaStream_t) {
  return hint(__func__, pointer);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return hint(__func__, pointer);
}
#else
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t, int, cudaStream_t) {
  return hint(__func__, pointer);
}

cudaError_t cudaMemAdvise(const void* pointer, size_t, cudaMemoryAdvise, int) {
  return hint(__func__, pointer);
}
#endif

cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void* pointer, size_t, unsigned) {
  return hint(__func__, pointer);
}

}  // extern "C"
}  // namespace sluice::sim
