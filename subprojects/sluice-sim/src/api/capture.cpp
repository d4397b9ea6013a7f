// Enough of stream capture for a program to notice it and to be refused by it. Captured work is dropped, and
// the graph that comes out is good only for destroying.
#include <utility>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

constexpr std::uint64_t empty_graph = std::uint64_t{0x57} << 48;

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  return call({__func__}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    require(!stream->legacy, cudaErrorStreamCaptureUnsupported);
    require(!stream->capture, cudaErrorIllegalState);
    stream->capture = Capture{mode, pthread_self()};
    sim.capturing.push_back(stream);
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  return call({__func__}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    require(stream->capture.has_value(), cudaErrorIllegalState);
    const Capture capture = *std::exchange(stream->capture, std::nullopt);
    std::erase(sim.capturing, stream);
    output(graph) = nullptr;
    require(
        capture.mode == cudaStreamCaptureModeRelaxed || pthread_equal(capture.thread, pthread_self()) != 0,
        cudaErrorStreamCaptureWrongThread);
    require(!capture.invalidated, cudaErrorStreamCaptureInvalidated);
    *graph = pointer_to<cudaGraph_t>(empty_graph);
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    output(status) = cudaStreamCaptureStatusNone;
    if (handle == cudaStreamLegacy || (handle == nullptr && !this_thread().null_is_own_stream)) {
      // Unlike other uses of the legacy stream, asking ruins no capture.
      for (const auto& stream : sim.capturing) {
        require(stream->device != this_thread().device || !stream->blocking(),
                cudaErrorStreamCaptureImplicit);
      }
    } else if (const auto& capture = sim.stream(handle)->capture) {
      *status = capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
    }
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call({__func__, Needs::runtime},
              [&](Simulator&) { std::swap(output(mode), this_thread().capture_mode); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call({__func__}, [&](Simulator&) { require(address_of(graph) == empty_graph); });
}

}  // extern "C"
}  // namespace sluice::sim
