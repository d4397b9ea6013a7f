// Copies and fills. Each waits for no more than CUDA promises that it does.
#include "api/call.hpp"
#include "transfer.hpp"

namespace sluice::sim {
namespace {

/// None for the calls without Async.
using OptionalStream = std::optional<cudaStream_t>;

bool is_empty(cudaExtent box) { return box.width == 0 || box.height == 0 || box.depth == 0; }

cudaPitchedPtr plane(const void* pointer, size_t pitch, size_t width, size_t height) {
  require(pitch >= width, cudaErrorInvalidPitchValue);
  return {const_cast<void*>(pointer), pitch, width, height};
}

void run_copy(Simulator& sim, const cudaMemcpy3DParms& parameters, OptionalStream handle, bool peer = false) {
  const auto stream = sim.stream(handle.value_or(nullptr));
  if (is_empty(parameters.extent)) return;
  const auto copy = std::make_shared<CopyTask>(sim, parameters, stream->label(this_thread().call));
  const Rows& to = copy->to;
  const Rows& from = copy->from;
  const auto pooled = [](const Rows& rows) {
    return rows.allocation && rows.allocation->space == Space::pool;
  };
  require(peer || !(pooled(to) || pooled(from)) || stream->device == this_thread().device);
  if (!handle) Simulator::forbid_capture(*stream);
  // This leaves the capture valid, and its graph without the copy.
  require(!peer || !stream->capture, cudaErrorStreamCaptureUnsupported);

  // cudaMemcpy from pageable memory returns once the bytes are staged, which may be before they have arrived.
  const bool staged = !handle && !from.allocation && to.on_device();
  if (staged) {
    sim.ordering.join_legacy(stream);
    sim.synchronize(Ordering::snapshot(stream));
    copy->stage();
  }
  sim.submit(stream, copy);
  if (staged || stream->capture) return;
  const auto on_host = [](const Rows& rows) {
    return !rows.on_device() && !(rows.allocation && rows.allocation->space == Space::managed);
  };
  if (handle ? on_host(to) && on_host(from) : !(to.on_device() && from.on_device())) {
    sim.synchronize(Ordering::snapshot(stream));
  } else if (sim.settings.hidden_synchronization && !(to.allocation && from.allocation)) {
    sim.scheduler.wait({stream, stream->queued});
  }
}

void run_peer_copy(Simulator& sim, const cudaMemcpy3DParms& parameters, int to_device, int from_device,
                   OptionalStream stream) {
  sim.device(to_device).has_context = sim.device(from_device).has_context = true;
  if (stream) return run_copy(sim, parameters, stream, true);
  // Without a stream, the copy takes its turn in the default streams of all three devices.
  const auto own = sim.stream(nullptr);
  const std::array others{sim.legacy_stream(sim.device(to_device)),
                          sim.legacy_stream(sim.device(from_device))};
  for (const auto& other : others) {
    sim.ordering.join_legacy(other);
    sim.ordering.wait(own, Ordering::snapshot(other));
  }
  run_copy(sim, parameters, stream, true);
  for (const auto& other : others) sim.ordering.wait(other, Ordering::snapshot(own));
}

void run_fill(Simulator& sim, const cudaPitchedPtr& memory, int value, cudaExtent box,
              OptionalStream handle) {
  const auto stream = sim.stream(handle.value_or(nullptr));
  if (is_empty(box)) return;
  const auto fill = std::make_shared<FillTask>(
      sim, rows_of(memory, {}, box), static_cast<std::uint8_t>(value), 1, stream->label(this_thread().call));
  sim.submit(stream, fill);
  if (!handle && !fill->to.on_device() && !stream->capture) sim.synchronize(Ordering::snapshot(stream));
}

cudaError_t copy_3d(const char* name, const cudaMemcpy3DParms* parameters, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) { run_copy(sim, input(parameters), stream); });
}

cudaError_t copy_1d(const char* name, void* to, const void* from, size_t size, cudaMemcpyKind kind,
                    OptionalStream stream) {
  const cudaMemcpy3DParms parameters = linear_copy(to, from, size, kind);
  return copy_3d(name, &parameters, stream);
}

cudaError_t copy_2d(const char* name, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                    size_t width, size_t height, cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    cudaMemcpy3DParms parameters{};
    parameters.dstPtr = plane(to, to_pitch, width, height);
    parameters.srcPtr = plane(from, from_pitch, width, height);
    parameters.extent = {width, height, 1};
    parameters.kind = kind;
    run_copy(sim, parameters, stream);
  });
}

cudaError_t copy_peer(const char* name, void* to, int to_device, const void* from, int from_device,
                      size_t size, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_peer_copy(sim, linear_copy(to, from, size, cudaMemcpyDeviceToDevice), to_device, from_device, stream);
  });
}

cudaError_t copy_peer_3d(const char* name, const cudaMemcpy3DPeerParms* parameters, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    const cudaMemcpy3DPeerParms& copy = input(parameters);
    run_peer_copy(sim,
                  {copy.srcArray, copy.srcPos, copy.srcPtr, copy.dstArray, copy.dstPos, copy.dstPtr,
                   copy.extent, cudaMemcpyDeviceToDevice},
                  copy.dstDevice, copy.srcDevice, stream);
  });
}

cudaError_t to_symbol(const char* name, const void* symbol, const void* from, size_t size, size_t offset,
                      cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim, linear_copy(symbol_bytes(sim, symbol, size, offset), from, size, kind), stream);
  });
}

cudaError_t from_symbol(const char* name, void* to, const void* symbol, size_t size, size_t offset,
                        cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim, linear_copy(to, symbol_bytes(sim, symbol, size, offset), size, kind), stream);
  });
}

cudaError_t fill(const char* name, void* to, size_t pitch, int value, size_t width, size_t height,
                 OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_fill(sim, plane(to, pitch, width, height), value, {width, height, 1}, stream);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return copy_1d(__func__, to, from, size, kind, {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_1d(__func__, to, from, size, kind, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return copy_2d(__func__, to, to_pitch, from, from_pitch, width, height, kind, {});
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_2d(__func__, to, to_pitch, from, from_pitch, width, height, kind, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* parameters) { return copy_3d(__func__, parameters, {}); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* parameters, cudaStream_t stream) {
  return copy_3d(__func__, parameters, stream);
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* parameters) {
  return copy_peer_3d(__func__, parameters, {});
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* parameters, cudaStream_t stream) {
  return copy_peer_3d(__func__, parameters, stream);
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  return copy_peer(__func__, to, to_device, from, from_device, size, {});
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                cudaStream_t stream) {
  return copy_peer(__func__, to, to_device, from, from_device, size, stream);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return to_symbol(__func__, symbol, from, size, offset, kind, {});
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return to_symbol(__func__, symbol, from, size, offset, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return from_symbol(__func__, to, symbol, size, offset, kind, {});
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return from_symbol(__func__, to, symbol, size, offset, kind, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  return fill(__func__, to, size, value, size, 1, {});
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return fill(__func__, to, size, value, size, 1, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fill(__func__, to, pitch, value, width, height, {});
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill(__func__, to, pitch, value, width, height, stream);
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent box) {
  return call({__func__}, [&](Simulator& sim) { run_fill(sim, to, value, box, {}); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent box, cudaStream_t stream) {
  return call({__func__}, [&](Simulator& sim) { run_fill(sim, to, value, box, stream); });
}

}  // extern "C"
}  // namespace sluice::sim
