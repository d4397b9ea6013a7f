// Stream capture.
#include "capture.hpp"

#include <array>
#include <thread>

namespace conformance {
namespace {

TEST_CASE_METHOD(Scene, "Captured work does not run and the default stream cannot capture") {
  Capture capture{first};
  cudaStreamCaptureStatus status{};
  ok(cudaStreamIsCapturing(first, &status));
  CHECK(status == cudaStreamCaptureStatusActive);
  fill(first, data, 1, 1);
  ok(capture.end());
  CHECK(data.read(first) == 0);
  CHECK(fails_with(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal),
                   cudaErrorStreamCaptureUnsupported));
}

TEST_CASE_METHOD(Scene, "A stream that waits for a captured event must join back") {
  const Stream branch;
  Capture capture{first};
  branch.wait_for(first);
  fill(branch, data, 1, 1);
  CHECK(capture.end() == cudaErrorStreamCaptureUnjoined);
}

TEST_CASE_METHOD(Scene, "A forbidden call ruins a capture, which must still be ended") {
  const Stream blocking{cudaStreamDefault};
  const Event outside;
  fill(second, data, 1, 1);
  ok(cudaEventRecord(outside, second));
  Capture capture{blocking};
  void* block = nullptr;
  SECTION("a query") { CHECK(cudaStreamQuery(blocking) == cudaErrorStreamCaptureUnsupported); }
  SECTION("waiting for the device") { CHECK(cudaDeviceSynchronize() == cudaErrorStreamCaptureUnsupported); }
  SECTION("waiting for an outside event") {
    CHECK(cudaStreamWaitEvent(blocking, outside) == cudaErrorStreamCaptureIsolation);
  }
  SECTION("the default stream") {
    CHECK(cudaMemsetAsync(data + 1, 0, 4, nullptr) == cudaErrorStreamCaptureImplicit);
  }
  SECTION("an allocation") { CHECK(cudaMalloc(&block, 4) == cudaErrorStreamCaptureUnsupported); }
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
  CHECK(capture.graph == nullptr);
}

TEST_CASE_METHOD(Scene, "An event recorded in a capture cannot be queried until it is recorded again") {
  const Event event;
  {
    const Capture capture{first, cudaStreamCaptureModeRelaxed};
    ok(cudaEventRecord(event, first));
    CHECK(cudaEventQuery(event) == cudaErrorCapturedEvent);
  }
  ok(cudaEventRecord(event, second));
  CHECK(cudaEventSynchronize(event) == cudaSuccess);
}

TEST_CASE_METHOD(Scene, "A global capture bars unsafe calls on other threads unless they are relaxed",
                 "[observed]") {
  const auto on_other_thread = [&](cudaStreamCaptureMode capturing, cudaStreamCaptureMode calling,
                                   const auto& call) {
    const Capture capture{first, capturing};
    cudaError_t result = cudaSuccess;
    std::thread{[&] {
      cudaThreadExchangeStreamCaptureMode(&calling);
      result = call();
    }}.join();
    return result;
  };
  std::array<void*, 3> blocks{};
  auto* next = blocks.data();
  const auto allocate = [&] { return cudaMalloc(next++, 4); };
  constexpr auto global = cudaStreamCaptureModeGlobal;
  CHECK(on_other_thread(global, global, allocate) == cudaErrorStreamCaptureUnsupported);
  CHECK(on_other_thread(global, cudaStreamCaptureModeRelaxed, allocate) == cudaSuccess);
  CHECK(on_other_thread(cudaStreamCaptureModeThreadLocal, global, allocate) == cudaSuccess);
  for (void* block : blocks) ok(cudaFree(block));

  const Event unrelated;
  ok(cudaEventRecord(unrelated, second));
  second.finish();
  observed("a query of an unrelated event during another thread's global capture",
           on_other_thread(global, global, [&] { return cudaEventQuery(unrelated); }));
}

TEST_CASE_METHOD(Scene, "A capture ends on its origin and, unless it is relaxed, on its thread") {
  const auto end_on_other_thread = [&](cudaStreamCaptureMode mode) {
    Capture capture{first, mode};
    cudaError_t result = cudaSuccess;
    std::thread{[&] { result = capture.end(); }}.join();
    cudaStreamCaptureStatus status{};
    ok(cudaStreamIsCapturing(first, &status));
    if (status != cudaStreamCaptureStatusNone) capture.stream = first;
    return result;
  };
  CHECK(end_on_other_thread(cudaStreamCaptureModeRelaxed) == cudaSuccess);
  CHECK(end_on_other_thread(cudaStreamCaptureModeThreadLocal) == cudaErrorStreamCaptureWrongThread);
  const Capture capture{first};
  second.wait_for(first);
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(second, &graph) == cudaErrorStreamCaptureUnmatched);
}

TEST_CASE_METHOD(Scene, "Forks and joins make edges, and the end releases every stream") {
  Capture capture{first};
  fill(first, data, 1, 1);
  second.wait_for(first);
  copy(first, data + 1, data, 1);
  copy(second, data + 2, data, 1);
  first.wait_for(second);
  copy(first, data + 3, data + 1, 2);
  ok(capture.end());
  std::size_t edges = 0;
  ok(WITH_EDGE_DATA(cudaGraphGetEdges, v2)(capture.graph, nullptr, nullptr, nullptr, &edges));
  CHECK(capture.nodes().size() == 4);
  CHECK(edges == 4);
  ok(capture.replay(second));
  CHECK(data.read(second, 3) == 1);
  CHECK(data.read(second, 4) == 1);
}

TEST_CASE_METHOD(Scene, "Two captures cannot merge") {
  const Event event;
  const Capture one{first};
  const Capture other{second};
  ok(cudaEventRecord(event, first));
  CHECK(cudaStreamWaitEvent(second, event) == cudaErrorStreamCaptureMerge);
}

TEST_CASE_METHOD(Scene, "A ruined capture refuses further work and runs none") {
  Capture capture{first};
  fill(first, data, 1, 1);
  CHECK(cudaStreamSynchronize(first) == cudaErrorStreamCaptureUnsupported);
  CHECK(cudaMemsetAsync(data, 1, 4, first) == cudaErrorStreamCaptureInvalidated);
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
  CHECK(data.read(first) == 0);
}

TEST_CASE_METHOD(Scene, "Work on a stream outside the capture runs once, and is not in the graph") {
  Capture capture{first};
  fixtures::increment_atomically(second, data);
  fixtures::increment_atomically(nullptr, data + 1);
  ok(capture.replay(first));
  CHECK(capture.nodes().empty());
  CHECK(data.read(second) == 1);
  CHECK(data.read(nullptr, 1) == 1);
}

TEST_CASE_METHOD(Scene,
                 "Another thread ruins a capture by waiting for the device or using the default stream") {
  const Stream blocking{cudaStreamDefault};
  Capture capture{blocking, cudaStreamCaptureModeRelaxed};
  cudaError_t result = cudaSuccess;
  SECTION("waiting") {
    std::thread{[&] { result = cudaDeviceSynchronize(); }}.join();
    CHECK(result == cudaErrorStreamCaptureUnsupported);
  }
  SECTION("the default stream") {
    std::thread{[&] { result = cudaMemsetAsync(data, 0, 4, nullptr); }}.join();
    CHECK(result == cudaErrorStreamCaptureImplicit);
  }
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
}

TEST_CASE_METHOD(Scene, "A relaxed thread may allocate in a capture, which is not replayed") {
  Capture capture{first};
  auto mode = cudaStreamCaptureModeRelaxed;
  ok(cudaThreadExchangeStreamCaptureMode(&mode));
  void* block = nullptr;
  const cudaError_t result = cudaMalloc(&block, 4);
  ok(cudaThreadExchangeStreamCaptureMode(&mode));
  ok(result);
  ok(capture.end());
  CHECK(capture.nodes().empty());
  ok(cudaFree(block));
}

TEST_CASE_METHOD(Scene, "A capture shows its last nodes, and takes nodes that were added by hand") {
  Capture capture{first};
  fill(first, data, 1, 5);
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* last = nullptr;
  std::size_t count = 0;
  ok(WITH_EDGE_DATA(cudaStreamGetCaptureInfo, v3)(first, &status, nullptr, &graph, &last, nullptr, &count));
  REQUIRE(count == 1);
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddMemcpyNode1D(&node, graph, last, count, data + 1, data, sizeof(int), cudaMemcpyDefault));
  ok(WITH_EDGE_DATA(cudaStreamUpdateCaptureDependencies, v2)(first, &node, nullptr, 1,
                                                             cudaStreamSetCaptureDependencies));
  copy(first, data + 2, data + 1, 1);
  ok(capture.replay(first));
  CHECK(capture.graph == graph);
  CHECK(data.read(first, 2) == 5);
}

TEST_CASE_METHOD(Scene, "A capture can add to a graph") {
  Graph graph;
  cudaGraphNode_t writer = graph.add_fill(data, 5);
  ok(cudaStreamBeginCaptureToGraph(first, graph.graph, &writer, nullptr, 1,
                                   cudaStreamCaptureModeThreadLocal));
  copy(first, data + 1, data, 1);
  ok(cudaStreamEndCapture(first, &graph.graph));
  ok(graph.launch(first));
  CHECK(data.read(first, 1) == 5);
}

TEST_CASE_METHOD(Scene, "Some calls may be refused in a capture, and may leave its graph valid",
                 "[observed]") {
  const auto attempt = [&](const std::string& what, const std::function<cudaError_t()>& call) {
    Capture capture{first};
    observed(what + " in a capture", call());
    observed("the end of that capture", capture.end());
  };
  Graph graph;
  graph.add_fill(data, 1);
  graph.instantiate();
  attempt("a graph's launch", [&] { return graph.launch(first); });
  attempt("a peer copy", [&] { return cudaMemcpyPeerAsync(data + 1, 0, data, 0, 4, first); });
  attempt("a bad launch", [&] {
    fixtures::launch_badly(first);
    return cudaGetLastError();
  });
  attempt("destroying an executable graph", [&] {
    const cudaError_t result = cudaGraphExecDestroy(graph.executable);
    if (result == cudaSuccess) graph.executable = nullptr;
    return result;
  });
  CHECK(data.read(first) == 0);
}

}  // namespace
}  // namespace conformance
