#include <algorithm>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

cudaError_t create(const char* name, cudaStream_t* handle, unsigned flags, int priority) {
  return call({name}, [&](Simulator& sim) {
    require(handle != nullptr && (flags & ~unsigned{cudaStreamNonBlocking}) == 0);
    auto stream = sim.ordering.make_stream(this_thread().device, flags);
    stream->priority = std::clamp(priority, greatest_priority, least_priority);
    *handle = pointer_to<cudaStream_t>(sim.add(sim.streams, std::move(stream)));
  });
}

template <class T, class Field>
cudaError_t get(const char* name, cudaStream_t handle, T* value, Field Stream::* field) {
  return call({name, Needs::device}, [&](Simulator& sim) { output(value) = (*sim.stream(handle)).*field; });
}

Snapshot work_so_far(Simulator& sim, cudaStream_t handle) {
  const auto stream = sim.stream(handle);
  Simulator::forbid_capture(*stream);
  if (stream->legacy) sim.ordering.join_legacy(stream);
  return Ordering::snapshot(stream);
}

}  // namespace

extern "C" {

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return create(__func__, stream, cudaStreamDefault, 0); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return create(__func__, stream, flags, 0);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return create(__func__, stream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t handle) {
  return call({.name = __func__, .releases = address_of(handle)}, [&](Simulator& sim) {
    const auto stream = sim.find(sim.streams, address_of(handle), "a stream");
    stream->destroyed = true;
    if (const auto capture = stream->capture; capture && capture->streams.front() == stream)
      end_capture(sim, *capture);
    sim.streams.remove(address_of(handle));
  });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return get(__func__, stream, id, &Stream::id);
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return get(__func__, stream, device, &Stream::device);
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return get(__func__, stream, flags, &Stream::flags);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return get(__func__, stream, priority, &Stream::priority);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call({.name = __func__, .unsafe_in_capture = true},
              [&](Simulator& sim) { return sim.query(work_so_far(sim, stream)); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call({.name = __func__, .unsafe_in_capture = true},
              [&](Simulator& sim) { sim.synchronize(work_so_far(sim, stream)); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call({__func__}, [&](Simulator& sim) {
    sim.submit(sim.stream(stream), std::make_shared<HostTask>(cudaHostNodeParams{function, data}));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data,
                                  unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    require(function != nullptr && flags == 0);
    const auto queue = sim.stream(stream);
    Simulator::forbid_capture(*queue);
    sim.check_outside_capture(*queue, this_thread().call);
    sim.ordering.enqueue(queue, this_thread().call, Operation::Kind::callback,
                         callback_work(sim, [=](cudaError_t fault) { function(stream, fault, data); }));
  });
}

}  // extern "C"
}  // namespace sluice::sim
