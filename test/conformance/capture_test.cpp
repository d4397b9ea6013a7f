// Stream capture and graphs.
#include "capture.hpp"

#include <array>
#include <atomic>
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
  need_gpu("captures of several streams");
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

TEST_CASE_METHOD(Scene, "A graph that allocates has one executable form and no clone") {
  need_gpu("graphs");
  Capture capture{first};
  void* block = nullptr;
  ok(cudaMallocAsync(&block, 4, first));
  ok(capture.launch(first));
  cudaGraph_t clone = nullptr;
  cudaGraphExec_t another = nullptr;
  CHECK(cudaGraphClone(&clone, capture.graph) != cudaSuccess);
  CHECK(cudaGraphInstantiate(&another, capture.graph, 0) != cudaSuccess);
  CHECK(capture.launch(first) != cudaSuccess);
  ok(cudaFreeAsync(block, first));
}

TEST_CASE_METHOD(Scene, "Launches of one graph take turns, and it may be destroyed in flight") {
  need_gpu("graphs");
  Capture capture{first};
  fixtures::increment_atomically(first, data);
  ok(capture.launch(first));
  first.finish();
  Hold hold{first};
  ok(capture.launch(first));
  ok(capture.launch(second));
  CHECK_FALSE(within(100ms, [&] { return cudaStreamQuery(second) == cudaSuccess; }));
  hold.release();
  ok(cudaGraphExecDestroy(std::exchange(capture.executable, nullptr)));
  CHECK(data.read(second) == 3);
}

TEST_CASE_METHOD(Scene, "A graph is updated only from one of the same form") {
  need_gpu("graphs");
  Capture original{first};
  fill(first, data, 1, 1);
  ok(original.launch(first));
  for (const int kernels : {1, 2}) {
    Capture changed{second};
    for (int i = 0; i < kernels; ++i) fill(second, data, 1, 2);
    ok(changed.end());
    cudaGraphExecUpdateResultInfo result{};
    CHECK(cudaGraphExecUpdate(original.executable, changed.graph, &result) ==
          (kernels == 1 ? cudaSuccess : cudaErrorGraphExecUpdateFailure));
    if (kernels == 1) ok(original.launch(first));
  }
  CHECK(data.read(first) == 2);
}

TEST_CASE_METHOD(Scene, "A graph may run its host functions at every launch", "[observed]") {
  need_gpu("graphs");
  std::atomic<int> runs{0};
  Capture capture{first};
  ok(cudaLaunchHostFunc(first, [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &runs));
  for (int i = 0; i < 3; ++i) ok(capture.launch(first));
  first.finish();
  observed("runs of a host function in three launches of its graph", std::to_string(runs));
}

}  // namespace
}  // namespace conformance
