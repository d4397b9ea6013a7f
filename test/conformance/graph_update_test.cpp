// Changing an executable graph.
#include <catch2/generators/catch_generators.hpp>

#include "capture.hpp"

namespace conformance {
namespace {

TEST_CASE_METHOD(Scene, "A graph is updated only from one of the same form, and stays usable") {
  Graph original;
  original.add_copy(data + 1, data, {original.add_fill(data, 1)});
  original.instantiate();
  const Graph changed;
  auto expected = cudaGraphExecUpdateErrorTopologyChanged;
  cudaGraphNode_t writer = changed.add_fill(data, 2);
  SECTION("new arguments") {
    changed.add_copy(data + 1, data, {writer});
    expected = cudaGraphExecUpdateSuccess;
  }
  SECTION("fewer nodes") {}
  SECTION("other edges") { changed.add_copy(data + 1, data); }
  SECTION("another type of node") {
    changed.add_fill(data + 1, 2, {writer});
    expected = cudaGraphExecUpdateErrorNodeTypeChanged;
  }
  SECTION("another type of memory") {
    changed.add_copy(host, data, {writer});
    expected = cudaGraphExecUpdateErrorParametersChanged;
  }
  CHECK(original.update_from(changed) == expected);
  ok(original.launch(first));
  CHECK(data.read(first, 1) == (expected == cudaGraphExecUpdateSuccess ? 2 : 1));
}

TEST_CASE_METHOD(Scene, "An update may change a kernel's function, and affects only later launches") {
  Capture original{first};
  fixtures::increment_atomically(first, data);
  ok(original.replay(first));
  first.finish();
  const Graph changed;
  changed.add_fill(data + 1, 7);
  Hold hold{first, 1s};
  ok(original.replay(first));
  REQUIRE(original.update_from(changed) == cudaGraphExecUpdateSuccess);
  hold.release();
  ok(original.replay(first));
  CHECK(data.read(first) == 2);
  CHECK(data.read(first, 1) == 7);
}

TEST_CASE_METHOD(Scene, "An update may move a fill, but perhaps not resize it", "[observed]") {
  const auto update = [&](std::size_t height, int* to, std::size_t width) {
    Capture original{first};
    ok(cudaMemset2DAsync(data, 64, 1, 16, height, first));
    ok(original.end());
    original.instantiate();
    Capture changed{first};
    ok(cudaMemset2DAsync(to, 64, 2, width, height, first));
    ok(changed.end());
    return original.update_from(changed) == cudaGraphExecUpdateSuccess;
  };
  CHECK(update(2, data + 64, 16));
  CHECK_FALSE(update(2, data, 32));
  observed_whether("an update can lengthen a fill of one row", update(1, data, 32));
}

TEST_CASE_METHOD(Scene, "An update cannot make a kernel cooperative, or change a priority that counts") {
  Graph original;
  original.add_fill(data, 1);
  const Graph changed;
  cudaGraphNode_t node = changed.add_fill(data, 2);
  cudaLaunchAttributeValue value{};
  bool allowed = false;
  if (GENERATE(true, false)) {
    value.cooperative = 1;
    ok(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value));
    original.instantiate();
  } else {
    value.priority = -1;
    ok(cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &value));
    allowed = GENERATE(true, false);
    original.instantiate(allowed ? 0 : cudaGraphInstantiateFlagUseNodePriority);
  }
  CHECK((original.update_from(changed) == cudaGraphExecUpdateSuccess) == allowed);
}

TEST_CASE_METHOD(Scene, "A captured kernel has its stream's priority, which can be copied to another") {
  cudaStream_t urgent = nullptr;
  ok(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -1));
  Capture capture{urgent};
  fill(urgent, data, 1, 1);
  ok(capture.end());
  ok(cudaStreamDestroy(urgent));
  cudaGraphNode_t node = capture.nodes().at(0);
  // CUDA 12.8 names the two parameters the other way round.
  if (CUDART_VERSION >= 13000) {
    cudaGraphNode_t captured = std::exchange(node, capture.add_fill(data + 1, 1));
    ok(cudaGraphKernelNodeCopyAttributes(node, captured));
  }
  cudaLaunchAttributeValue value{};
  ok(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value));
  CHECK(value.priority == -1);
}

TEST_CASE_METHOD(Scene,
                 "Setting parameters in an executable graph takes the original node and leaves it alone") {
  Graph graph;
  cudaGraphNode_t writer = graph.add_fill(data, 1);
  cudaGraphNode_t reader = graph.add_copy(data + 1, data, {writer});
  graph.instantiate();
  const FillNode changed{data, 2};
  const Graph other;
  CHECK(fails_with(
      cudaGraphExecKernelNodeSetParams(graph.executable, other.add_fill(data, 1), &changed.parameters),
      cudaErrorInvalidValue));
  ok(cudaGraphExecKernelNodeSetParams(graph.executable, writer, &changed.parameters));
  const auto redirect = [&](int* to, std::size_t size) {
    return cudaGraphExecMemcpyNodeSetParams1D(graph.executable, reader, to, data, size, cudaMemcpyDefault);
  };
  ok(redirect(data + 2, sizeof(int)));
  CHECK(fails_with(redirect(data + 2, 0), cudaErrorInvalidValue));
  CHECK(fails_with(redirect(host, sizeof(int)), cudaErrorInvalidValue));
  ok(graph.launch(first));
  CHECK(data.read(first, 2) == 2);
  cudaKernelNodeParams kernel{};
  ok(cudaGraphKernelNodeGetParams(writer, &kernel));
  CHECK(*static_cast<int*>(kernel.kernelParams[2]) == 1);
}

TEST_CASE_METHOD(Scene, "A child graph's parameters can be set in an executable graph") {
  const Graph child;
  child.add_fill(data, 1);
  Graph parent;
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddChildGraphNode(&node, parent.graph, nullptr, 0, child.graph));
  parent.instantiate();
  const Graph changed;
  changed.add_fill(data, 2);
  ok(cudaGraphExecChildGraphNodeSetParams(parent.executable, node, changed.graph));
  ok(parent.launch(first));
  CHECK(data.read(first) == 2);
}

TEST_CASE_METHOD(Scene, "Only kernels, copies and fills can be disabled") {
  Graph graph;
  cudaGraphNode_t writer = graph.add_fill(data, 1);
  cudaGraphNode_t empty = nullptr;
  ok(cudaGraphAddEmptyNode(&empty, graph.graph, &writer, 1));
  graph.instantiate();
  CHECK(fails_with(cudaGraphNodeSetEnabled(graph.executable, empty, 0), cudaErrorInvalidValue));
  for (const int enabled : {0, 1}) {
    ok(cudaGraphNodeSetEnabled(graph.executable, writer, static_cast<unsigned>(enabled)));
    ok(graph.launch(first));
    CHECK(data.read(first) == enabled);
  }
}

}  // namespace
}  // namespace conformance
