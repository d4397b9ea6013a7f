// Stream capture. The calls that queue work add it to a capture through Simulator::submit.
#include <set>
#include <utility>

#include "api/call.hpp"
#include "graph.hpp"

namespace sluice::sim {
namespace {

void begin_capture(Simulator& sim, cudaStream_t handle, cudaStreamCaptureMode mode,
                   const std::shared_ptr<Graph>& graph, Dependencies dependencies) {
  const auto stream = sim.stream(handle);
  require(mode <= cudaStreamCaptureModeRelaxed);
  require(!stream->legacy, cudaErrorStreamCaptureUnsupported);
  require(!stream->capture && !(graph && graph->in_capture), cudaErrorIllegalState);
  const auto capture = sim.captures.emplace_back(std::make_shared<Capture>());
  capture->id = ++sim.captures_begun;
  capture->mode = mode;
  capture->thread = pthread_self();
  capture->origin = handle != nullptr ? handle : cudaStreamPerThread;
  capture->streams = {stream};
  capture->owns_graph = !graph;
  capture->graph = graph ? graph : make_graph(sim);
  capture->graph->in_capture = true;
  stream->capture = capture;
  stream->last_nodes = std::move(dependencies);
}

/// Whether the origin comes after the last nodes of every stream.
bool all_joined(Simulator& sim, const Capture& capture) {
  std::set<cudaGraphNode_t> joined;
  std::vector<cudaGraphNode_t> pending = capture.streams.front()->last_nodes.nodes;
  pending.insert(pending.end(), capture.abandoned.nodes.begin(), capture.abandoned.nodes.end());
  while (!pending.empty()) {
    const auto node = find_node(sim, pending.back());
    pending.pop_back();
    if (!joined.insert(node->handle).second) continue;
    pending.insert(pending.end(), node->dependencies.nodes.begin(), node->dependencies.nodes.end());
  }
  for (const auto& stream : capture.streams) {
    for (cudaGraphNode_t node : stream->last_nodes.nodes) {
      if (!joined.contains(node)) return false;
    }
  }
  return true;
}

void discard_capture(Simulator& sim, cudaStream_t origin) {
  if (origin == nullptr && this_thread().null_is_own_stream) origin = cudaStreamPerThread;
  for (const auto& capture : std::vector{sim.captures}) {
    if (capture->origin != origin || (origin == cudaStreamPerThread && !capture->on_this_thread())) continue;
    // The driver destroys the graph of a failed capture, even one that the program gave it to add to.
    capture->owns_graph = true;
    end_capture(sim, *capture);
  }
}

/// Null for a stream that is not capturing. Unlike other uses of the legacy stream, asking ruins no capture.
std::shared_ptr<Stream> read_status(Simulator& sim, cudaStream_t handle, cudaStreamCaptureStatus* status) {
  output(status) = cudaStreamCaptureStatusNone;
  if (handle == cudaStreamLegacy || (handle == nullptr && !this_thread().null_is_own_stream)) {
    require(sim.capture_that_blocks(this_thread().device) == nullptr, cudaErrorStreamCaptureImplicit);
    return nullptr;
  }
  auto stream = sim.stream(handle);
  if (!stream->capture) return nullptr;
  *status = stream->capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  return stream;
}

cudaError_t capture_info(const char* name, cudaStream_t handle, cudaStreamCaptureStatus* status,
                         unsigned long long* id, cudaGraph_t* graph, const cudaGraphNode_t** nodes,
                         const cudaGraphEdgeData** data, size_t* count) {
  return call({name, Needs::device}, [&](Simulator& sim) {
    require(data == nullptr || nodes != nullptr);
    const auto stream = read_status(sim, handle, status);
    if (*status != cudaStreamCaptureStatusActive) return;
    const Dependencies& last = stream->last_nodes;
    require(nodes == nullptr || data != nullptr || !last.has_data(), cudaErrorLossyQuery);
    if (id != nullptr) *id = stream->capture->id;
    if (graph != nullptr) *graph = stream->capture->graph->handle;
    if (nodes != nullptr) *nodes = last.nodes.data();
    if (data != nullptr) *data = last.data.data();
    if (count != nullptr) *count = last.nodes.size();
  });
}

cudaError_t update_last_nodes(const char* name, cudaStream_t handle, const cudaGraphNode_t* nodes,
                              const cudaGraphEdgeData* data, size_t count, unsigned flags) {
  return call({name}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    require(flags <= cudaStreamSetCaptureDependencies);
    require(stream->capture != nullptr, cudaErrorIllegalState);
    require(!stream->capture->invalidated, cudaErrorStreamCaptureInvalidated);
    const Dependencies added = read_dependencies(sim, *stream->capture->graph, nodes, data, count);
    if (flags == cudaStreamSetCaptureDependencies)
      stream->capture->abandoned.add(std::exchange(stream->last_nodes, {}));
    stream->last_nodes.add(added);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return call({__func__}, [&](Simulator& sim) { begin_capture(sim, stream, mode, nullptr, {}); });
}

cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t handle,
                                          const cudaGraphNode_t* nodes, const cudaGraphEdgeData* data,
                                          size_t count, cudaStreamCaptureMode mode) {
  return call({__func__}, [&](Simulator& sim) {
    const auto graph = find_graph(sim, handle);
    begin_capture(sim, stream, mode, graph, read_dependencies(sim, *graph, nodes, data, count));
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* graph) {
  if (graph != nullptr) *graph = nullptr;
  const cudaError_t error = call({__func__}, [&](Simulator& sim) {
    const auto stream = sim.stream(handle);
    const auto capture = stream->capture;
    require(capture != nullptr, cudaErrorIllegalState);
    if (stream != capture->streams.front())
      Simulator::forbid_capture(*stream, cudaErrorStreamCaptureUnmatched);
    require(capture->mode == cudaStreamCaptureModeRelaxed || capture->on_this_thread(),
            cudaErrorStreamCaptureWrongThread);
    require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
    require(all_joined(sim, *capture), cudaErrorStreamCaptureUnjoined);
    if (graph != nullptr) {
      *graph = capture->graph->handle;
      capture->owns_graph = false;
    }
    end_capture(sim, *capture);
  });
  // On its origin, the call ends a capture however it fails, even by an injected fault.
  if (error != cudaSuccess) locked([&](Simulator& sim) { discard_capture(sim, handle); });
  return error;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call({__func__, Needs::device}, [&](Simulator& sim) { read_status(sim, stream, status); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call({__func__, Needs::runtime}, [&](Simulator& sim) {
    require(output(mode) <= cudaStreamCaptureModeRelaxed);
    sim.activate(sim.current_device());
    std::swap(*mode, this_thread().capture_mode);
  });
}

// CUDA 12 calls these three by their suffixes.
cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** nodes, size_t* count) {
  return capture_info(__func__, stream, status, id, graph, nodes, nullptr, count);
}

cudaError_t cudaStreamGetCaptureInfo_v3(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** nodes, const cudaGraphEdgeData** data,
                                        size_t* count) {
  return capture_info(__func__, stream, status, id, graph, nodes, data, count);
}

cudaError_t cudaStreamUpdateCaptureDependencies_v2(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                   const cudaGraphEdgeData* data, size_t count,
                                                   unsigned flags) {
  return update_last_nodes(__func__, stream, nodes, data, count, flags);
}

}  // extern "C"
}  // namespace sluice::sim
