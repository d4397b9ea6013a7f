#include <chrono>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

/// A copy, because the event may be recorded again or destroyed while the caller waits.
Snapshot latest_record(Simulator& sim, cudaEvent_t handle) {
  const auto event = sim.event(handle);
  if (event->capture) {
    event->capture->invalidated = true;
    throw Refusal{cudaErrorCapturedEvent};
  }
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

cudaError_t record(const char* name, cudaEvent_t event_handle, cudaStream_t stream_handle, unsigned flags) {
  return call({name}, [&](Simulator& sim) {
    const auto event = sim.event(event_handle);
    const auto stream = sim.stream(stream_handle);
    require(flags <= cudaEventRecordExternal);
    require(event->device == stream->device, cudaErrorInvalidResourceHandle);
    if (flags == cudaEventRecordExternal) {
      require(stream->capture != nullptr, cudaErrorIllegalState);
      sim.submit(stream, std::make_shared<EventTask>(sim, cudaGraphNodeTypeEventRecord, event_handle));
    } else if (stream->capture) {
      require(!stream->capture->invalidated, cudaErrorStreamCaptureInvalidated);
      event->capture = stream->capture;
      event->last_nodes = stream->last_nodes;
    } else {
      record_event(sim, *event, stream);
    }
  });
}

/// Makes the stream a part of the event's capture, and its next node depend on those of the event.
void wait_in_capture(const std::shared_ptr<Stream>& stream, const Event& event) {
  Capture& capture = *event.capture;
  if (capture.streams.empty()) {
    Simulator::forbid_capture(*stream, cudaErrorCapturedEvent);
    throw Refusal{cudaErrorCapturedEvent};
  }
  require(!capture.invalidated, cudaErrorStreamCaptureInvalidated);
  if (stream->legacy || (stream->capture && stream->capture != event.capture)) {
    capture.invalidated = true;
    Simulator::forbid_capture(*stream, cudaErrorStreamCaptureMerge);
    throw Refusal{cudaErrorStreamCaptureImplicit};
  }
  if (!stream->capture) capture.streams.push_back(stream);
  stream->capture = event.capture;
  stream->last_nodes.add(event.last_nodes);
}

cudaError_t elapsed(const char* name, float* milliseconds, cudaEvent_t start_handle, cudaEvent_t end_handle) {
  return call({name}, [&](Simulator& sim) {
    const auto start = sim.event(start_handle);
    const auto end = sim.event(end_handle);
    require(!start->capture && !end->capture, cudaErrorCapturedEvent);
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
    sim.event(event);
    sim.events.remove(address_of(event));
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return record(__func__, event, stream, cudaEventRecordDefault);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return record(__func__, event, stream, flags);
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
    const auto event = sim.event(event_handle);
    require(flags <= cudaEventWaitExternal);
    if (flags == cudaEventWaitExternal) {
      require(stream->capture != nullptr, cudaErrorIllegalState);
      sim.submit(stream, std::make_shared<EventTask>(sim, cudaGraphNodeTypeWaitEvent, event_handle));
    } else if (event->capture) {
      wait_in_capture(stream, *event);
    } else if (!stream->capture) {
      sim.ordering.join_legacy(stream);
      sim.ordering.wait(stream, event->snapshot);
    } else if (event->snapshot.point.stream) {
      Simulator::forbid_capture(*stream, cudaErrorStreamCaptureIsolation);
    }
  });
}

}  // extern "C"
}  // namespace sluice::sim
