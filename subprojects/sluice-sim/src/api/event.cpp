#include <chrono>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

std::shared_ptr<Event> find_event(Simulator& sim, cudaEvent_t handle) {
  return sim.find(sim.events, address_of(handle), "an event");
}

/// A copy, because the event may be recorded again or destroyed while the caller waits.
Snapshot latest_record(Simulator& sim, cudaEvent_t handle) {
  const auto event = find_event(sim, handle);
  require(!event->captured, cudaErrorCapturedEvent);
  return event->snapshot;
}

cudaError_t create(const char* name, cudaEvent_t* handle, unsigned flags) {
  return call({name}, [&](Simulator& sim) {
    require(handle != nullptr &&
            flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess));
    auto event = std::make_shared<Event>();
    event->device = this_thread().device;
    event->flags = flags;
    *handle = pointer_to<cudaEvent_t>(sim.add(sim.events, std::move(event)));
  });
}

cudaError_t record(const char* name, cudaEvent_t event_handle, cudaStream_t stream_handle) {
  return call({name}, [&](Simulator& sim) {
    const auto event = find_event(sim, event_handle);
    const auto stream = sim.stream(stream_handle);
    require(event->device == stream->device, cudaErrorInvalidResourceHandle);
    event->captured = stream->capture.has_value();
    if ((event->flags & cudaEventDisableTiming) == 0) {
      event->time = std::make_shared<Time>();
      sim.submit(stream, Operation::Kind::bookkeeping, [time = event->time](Operation&) {
        *time = std::chrono::steady_clock::now();
        return Progress::finished;
      });
    } else if (!event->captured) {
      sim.ordering.join_legacy(stream);
    }
    event->snapshot = Ordering::snapshot(stream);
  });
}

cudaError_t elapsed(const char* name, float* milliseconds, cudaEvent_t start_handle, cudaEvent_t end_handle) {
  return call({name}, [&](Simulator& sim) {
    const auto start = find_event(sim, start_handle);
    const auto end = find_event(sim, end_handle);
    require(start->time && end->time && start->device == end->device, cudaErrorInvalidResourceHandle);
    const bool started = sim.query(latest_record(sim, start_handle)) == cudaSuccess;
    if (sim.query(latest_record(sim, end_handle)) != cudaSuccess || !started) return cudaErrorNotReady;
    output(milliseconds) = std::chrono::duration<float, std::milli>{*end->time - *start->time}.count();
    return cudaSuccess;
  });
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreate(cudaEvent_t* event) { return create(__func__, event, cudaEventDefault); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return create(__func__, event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call({.name = __func__, .releases = address_of(event)}, [&](Simulator& sim) {
    find_event(sim, event);
    sim.events.remove(address_of(event));
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return record(__func__, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return record(__func__, event, stream);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call({.name = __func__, .unsafe_in_capture = true},
              [&](Simulator& sim) { return sim.query(latest_record(sim, event)); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call({.name = __func__, .unsafe_in_capture = true},
              [&](Simulator& sim) { sim.synchronize(latest_record(sim, event)); });
}

// CUDA 12.8 has this call under both names.
#undef cudaEventElapsedTime
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return elapsed(__func__, milliseconds, start, end);
}

cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return elapsed(__func__, milliseconds, start, end);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t event_handle, unsigned flags) {
  return call({__func__}, [&](Simulator& sim) {
    const auto stream = sim.stream(stream_handle);
    const auto event = find_event(sim, event_handle);
    if (event->captured) {
      if (stream->capture && event->snapshot.point.stream == stream) return;
      require(event->snapshot.point.stream->capture.has_value(), cudaErrorCapturedEvent);
      sim.unsupported("a capture that spans several streams is not simulated; run this on a GPU");
    }
    if (stream->capture) {
      if (flags != cudaEventWaitExternal) Simulator::forbid_capture(*stream, cudaErrorStreamCaptureIsolation);
      return;
    }
    sim.ordering.join_legacy(stream);
    sim.ordering.wait(stream, event->snapshot);
  });
}

}  // extern "C"
}  // namespace sluice::sim
