// Memory that graphs allocate.
#include <cstdint>

#include "capture.hpp"

namespace conformance {
namespace {

constexpr std::size_t block_bytes = 1 << 20;

int* allocate_on(cudaStream_t stream) {
  void* block = nullptr;
  ok(cudaMallocAsync(&block, block_bytes, stream));
  return static_cast<int*>(block);
}

std::uint64_t reserved_for_graphs() {
  std::uint64_t bytes = 0;
  ok(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
  return bytes;
}

TEST_CASE_METHOD(Scene, "A graph that allocates has one executable form, no clone, and is no child") {
  Capture capture{first};
  int* block = allocate_on(first);
  ok(capture.replay(first));
  cudaGraph_t clone = nullptr;
  cudaGraphExec_t another = nullptr;
  const Graph parent;
  cudaGraphNode_t node = nullptr;
  CHECK(cudaGraphClone(&clone, capture.graph) != cudaSuccess);
  CHECK(cudaGraphInstantiate(&another, capture.graph, 0) != cudaSuccess);
  CHECK(cudaGraphAddChildGraphNode(&node, parent.graph, nullptr, 0, capture.graph) != cudaSuccess);
  ok(cudaFreeAsync(block, first));
}

TEST_CASE_METHOD(Scene, "A graph's block keeps its address, and must be freed between launches") {
  Capture capture{first};
  int* block = allocate_on(first);
  fill(first, block, 1, 7);
  ok(capture.end());
  SECTION("by the program") {
    ok(capture.replay(first));
    CHECK(fails_with(capture.replay(first), cudaErrorInvalidValue));
    ok(cudaFreeAsync(block, first));
  }
  SECTION("by another graph") {
    Capture freeing{first};
    ok(cudaFreeAsync(block, first));
    ok(freeing.end());
    ok(capture.replay(first));
    ok(freeing.replay(first));
  }
  SECTION("by the next launch") {
    capture.instantiate(cudaGraphInstantiateFlagAutoFreeOnLaunch);
    ok(capture.replay(first));
  }
  ok(capture.replay(first));
  ok(cudaGraphExecDestroy(std::exchange(capture.executable, nullptr)));
  ok(cudaGraphDestroy(std::exchange(capture.graph, nullptr)));
  copy(first, data, block, 1);
  ok(cudaFreeAsync(block, first));
  CHECK(data.read(first) == 7);
}

TEST_CASE_METHOD(Scene, "A capture frees only what a graph allocates") {
  int* block = allocate_on(first);
  {
    const Capture capture{first};
    CHECK(cudaFreeAsync(block, first) == cudaErrorInvalidValue);
  }
  ok(cudaFreeAsync(block, first));
}

TEST_CASE_METHOD(Scene, "A graph's memory is mapped at its launch, and stays until it is trimmed") {
  ok(cudaDeviceGraphMemTrim(0));
  const std::uint64_t before = reserved_for_graphs();
  {
    Capture capture{first};
    int* block = allocate_on(first);
    fill(first, block, 1, 7);
    copy(first, data, block, 1);
    ok(cudaFreeAsync(block, first));
    ok(capture.end());
    capture.instantiate();
    CHECK(reserved_for_graphs() == before);
    ok(capture.replay(first));
    ok(capture.replay(second));
    CHECK(data.read(second) == 7);
  }
  CHECK(reserved_for_graphs() >= before + block_bytes);
  ok(cudaDeviceGraphMemTrim(0));
  CHECK(reserved_for_graphs() == before);
}

#if CUDART_VERSION >= 13000
TEST_CASE_METHOD(Scene, "A graph that allocates can be moved into a parent") {
  Capture child{first};
  int* block = allocate_on(first);
  fill(first, block, 1, 7);
  copy(first, data, block, 1);
  ok(cudaFreeAsync(block, first));
  ok(child.end());
  Graph parent;
  cudaGraphNodeParams parameters{};
  parameters.type = cudaGraphNodeTypeGraph;
  parameters.graph = {std::exchange(child.graph, nullptr), cudaGraphChildGraphOwnershipMove};
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddNode(&node, parent.graph, nullptr, nullptr, 0, &parameters));
  ok(parent.launch(first));
  CHECK(data.read(first) == 7);
}
#endif

}  // namespace
}  // namespace conformance
