#include "api/call.hpp"

namespace sluice::sim {
namespace {

bool can_access(Simulator& sim, int device, int peer) {
  return has_bit(sim.device(device).peers, sim.device(peer).index);
}

void synchronize_device(Simulator& sim) {
  const int device = this_thread().device;
  sim.history.used_device_sync = true;
  sim.forbid_captures([&](const Capture& capture) { return capture.uses(device); });
  const auto snapshots = sim.snapshots(device);
  for (const Snapshot& snapshot : snapshots) sim.scheduler.request(snapshot.point);
  // Other threads learn nothing from this call until all of it is over.
  for (const Snapshot& snapshot : snapshots) sim.scheduler.wait(snapshot.point);
  for (const Snapshot& snapshot : snapshots) sim.synchronize(snapshot);
}

std::size_t checked(cudaLimit limit) {
  require(limit <= cudaLimitMallocHeapSize, cudaErrorUnsupportedLimit);
  return limit;
}

template <class T>
std::vector<std::uint64_t> handles_on(int device, const T& objects) {
  std::vector<std::uint64_t> handles;
  for (const auto& [handle, object] : objects) {
    if (object->device == device) handles.push_back(handle);
  }
  return handles;
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = call({__func__, Needs::runtime}, [&](Simulator& sim) {
    output(count) = static_cast<int>(sim.devices.size());
  });
  if (error == cudaErrorNoDevice && count != nullptr) *count = 0;
  return error;
}

cudaError_t cudaGetDevice(int* device) {
  return call({__func__, Needs::runtime}, [&](Simulator&) { output(device) = this_thread().device; });
}

cudaError_t cudaSetDevice(int device) {
  return call({__func__, Needs::device}, [&](Simulator& sim) { sim.activate(sim.device(device)); });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    sim.device(device).has_context = true;
    if ((flags & cudaInitDeviceFlagsAreValid) != 0) sim.device(device).flags = device_flags;
  });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    require((flags & ~unsigned{cudaDeviceMask}) == 0);
    sim.current_device().flags = flags;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return call({__func__, Needs::runtime},
              [&](Simulator& sim) { output(flags) = sim.current_device().flags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceSynchronize() { return call({__func__}, &synchronize_device); }

cudaError_t cudaDeviceReset() {
  return call({__func__, Needs::device}, [](Simulator& sim) {
    synchronize_device(sim);
    Device& device = sim.current_device();
    for (const std::uint64_t handle : handles_on(device.index, sim.streams.objects())) {
      sim.streams.find(handle)->destroyed = true;
      sim.streams.remove(handle);
    }
    for (const std::uint64_t handle : handles_on(device.index, sim.events.objects()))
      sim.events.remove(handle);
    for (const std::uint64_t base : handles_on(device.index, sim.memory.allocations())) {
      const auto allocation = sim.memory.find(base);
      const bool owned = allocation && !allocation->internal && !sim.uncounted.contains(base);
      if (owned && !allocation->released && !allocation->pool) sim.free_now(*allocation);
    }
    for (const auto& [handle, module] : sim.program.modules.objects()) module->unload(sim, device.index);
    device.has_context = false;
    device.enabled_peers = 0;
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return call({__func__}, [&](Simulator&) {
    if (least != nullptr) *least = least_priority;
    if (greatest != nullptr) *greatest = greatest_priority;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return call({__func__, Needs::runtime},
              [&](Simulator& sim) { output(can) = can_access(sim, device, peer) ? 1 : 0; });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr which, int device, int peer) {
  return call({__func__, Needs::runtime}, [&](Simulator& sim) {
    const bool reaches = can_access(sim, device, peer);
    require(device != peer, cudaErrorInvalidDevice);
    require(which >= cudaDevP2PAttrPerformanceRank &&
            which <= cudaDevP2PAttrCudaArrayAccessSupported + (CUDART_VERSION >= 13000 ? 1 : 0));
    output(value) =
        reaches && (which == cudaDevP2PAttrAccessSupported || which == cudaDevP2PAttrNativeAtomicSupported)
            ? 1
            : 0;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    Device& device = sim.current_device();
    require(flags == 0);
    require(peer != device.index, cudaErrorInvalidDevice);
    require(can_access(sim, device.index, peer), cudaErrorPeerAccessUnsupported);
    require(!has_bit(device.enabled_peers, peer), cudaErrorPeerAccessAlreadyEnabled);
    device.enabled_peers |= 1U << peer;
    sim.device(peer).has_context = true;
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return call({__func__}, [&](Simulator& sim) {
    Device& device = sim.current_device();
    require(has_bit(device.enabled_peers, sim.device(peer).index), cudaErrorPeerAccessNotEnabled);
    device.enabled_peers &= ~(1U << peer);
  });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return call({__func__}, [&](Simulator& sim) { sim.current_device().limits.at(checked(limit)) = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return call({__func__},
              [&](Simulator& sim) { output(value) = sim.current_device().limits.at(checked(limit)); });
}

// A preference about speed, which the simulator does not model.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*preference*/) {
  return call({__func__}, [](Simulator&) {});
}

}  // extern "C"
}  // namespace sluice::sim
