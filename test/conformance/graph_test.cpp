// What a graph holds, and what its launches do.
#include <algorithm>
#include <atomic>
#include <thread>

#include "capture.hpp"

namespace conformance {
namespace {

cudaGraphNodeType type_of(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  ok(cudaGraphNodeGetType(node, &type));
  return type;
}

TEST_CASE_METHOD(Scene, "Launches of one graph take turns, and it may be destroyed in flight") {
  Capture capture{first};
  fixtures::increment_atomically(first, data);
  ok(capture.replay(first));
  first.finish();
  Hold hold{first};
  ok(capture.replay(first));
  ok(capture.replay(second));
  CHECK_FALSE(within(100ms, [&] { return cudaStreamQuery(second) == cudaSuccess; }));
  ok(cudaGraphExecDestroy(std::exchange(capture.executable, nullptr)));
  hold.release();
  CHECK(data.read(second) == 3);
}

TEST_CASE_METHOD(Scene, "A graph runs its host functions at every launch, between their neighbours") {
  Capture capture{first};
  fixtures::increment_atomically(first, host);
  ok(cudaLaunchHostFunc(first, [](void* value) { *static_cast<int*>(value) *= 2; }, host));
  copy(first, data, host, 1);
  for (int i = 0; i < 3; ++i) ok(capture.replay(first));
  CHECK(data.read(first) == 14);
}

TEST_CASE_METHOD(Scene, "A kernel node copies its arguments, and a copy node reads at each launch") {
  Graph graph;
  FillNode kernel{data, 1};
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddKernelNode(&node, graph.graph, nullptr, 0, &kernel.parameters));
  graph.add_copy(data + 1, host);
  kernel.value = 2;
  for (const int value : {3, 4}) {
    host[0] = value;
    ok(graph.launch(first));
    CHECK(data.read(first, 1) == value);
  }
  CHECK(data.read(first) == 1);
}

TEST_CASE_METHOD(Scene, "A captured copy may read pageable memory at each launch", "[observed]") {
  int pageable = 1;
  Capture capture{first};
  ok(cudaMemcpyAsync(data, &pageable, sizeof pageable, cudaMemcpyDefault, first));
  pageable = 2;
  ok(capture.replay(first));
  observed_whether("a graph reads pageable memory at its launch", data.read(first) == 2);
}

TEST_CASE_METHOD(Scene, "A graph depends on no work that was queued before its capture") {
  Capture warm{second};
  fill(second, data, 1, 1);
  ok(warm.replay(second));
  second.finish();
  Hold hold{first};
  Capture capture{first};
  fill(first, data, 1, 2);
  ok(capture.end());
  REQUIRE(warm.update_from(capture) == cudaGraphExecUpdateSuccess);
  ok(warm.replay(second));
  CHECK(data.read(second) == 2);
  CHECK_FALSE(hold.timed_out());
}

TEST_CASE_METHOD(Scene, "External records and waits are nodes that act at every launch") {
  const Event ready;
  const Event done;
  const Stream third;
  ok(cudaEventRecord(ready, second));
  Capture capture{first};
  ok(cudaStreamWaitEvent(first, ready, cudaEventWaitExternal));
  copy(first, data + 1, data, 1);
  ok(cudaEventRecordWithFlags(done, first, cudaEventRecordExternal));
  ok(capture.end());
  CHECK(capture.nodes().size() == 3);
  for (const int value : {1, 2}) {
    fill(second, data, 1, value);
    ok(cudaEventRecord(ready, second));
    ok(capture.replay(first));
    ok(cudaStreamWaitEvent(third, done));
    CHECK(data.read(third, 1) == value);
  }
}

TEST_CASE_METHOD(Scene, "Nodes give their parameters back") {
  const Graph graph;
  cudaKernelNodeParams kernel{};
  ok(cudaGraphKernelNodeGetParams(graph.add_fill(data, 7), &kernel));
  CHECK(kernel.func == fixtures::fill_function());
  CHECK(*static_cast<int**>(kernel.kernelParams[0]) == data.as<int>());
  CHECK(*static_cast<int*>(kernel.kernelParams[2]) == 7);

  cudaMemcpy3DParms copied{};
  cudaGraphNode_t node = graph.add_copy(data, host);
  ok(cudaGraphMemcpyNodeGetParams(node, &copied));
  CHECK(copied.srcPtr.ptr == host.as<void>());
  CHECK(copied.extent.width == sizeof(int));
  CHECK(fails_with(cudaGraphKernelNodeGetParams(node, &kernel), cudaErrorInvalidValue));

  Capture capture{first};
  ok(cudaMemsetAsync(data, 3, 16, first));
  ok(capture.end());
  cudaMemsetParams filled{};
  ok(cudaGraphMemsetNodeGetParams(capture.nodes().at(0), &filled));
  CHECK(filled.dst == data.as<void>());
  CHECK(filled.width * filled.elementSize == 16);
}

TEST_CASE_METHOD(Scene, "The runtime may not read the node of a library's kernel, but the driver does",
                 "[observed]") {
  const Library library;
  Capture capture{first};
  ok(library.store(first, data, 7));
  ok(capture.replay(first));
  CHECK(data.read(first) == 7);
  cudaKernelNodeParams kernel{};
  observed("the runtime's getter on a library's kernel",
           cudaGraphKernelNodeGetParams(capture.nodes().at(0), &kernel));

  void* getter = nullptr;
  ok(cudaGetDriverEntryPointByVersion("cuGraphKernelNodeGetParams", &getter, 12000, cudaEnableDefault,
                                      nullptr));
  // The driver's structure starts like the runtime's.
  struct {
    cudaKernelNodeParams launch;
    std::array<void*, 2> kernel_and_context;
  } read{};
  ok(reinterpret_cast<int (*)(cudaGraphNode_t, void*)>(getter)(capture.nodes().at(0), &read));
  CHECK(*static_cast<int*>(read.launch.kernelParams[1]) == 7);
}

TEST_CASE_METHOD(Scene, "A fill node writes elements of its own size, in rows") {
  Graph graph;
  const cudaMemsetParams rows{data, 16, 0x01020304, 4, 3, 2};
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddMemsetNode(&node, graph.graph, nullptr, 0, &rows));
  ok(graph.launch(first));
  for (std::size_t i = 0; i < 9; ++i) CHECK(data.read(first, i) == (i < 8 && i % 4 < 3 ? 0x01020304 : 0));
}

TEST_CASE_METHOD(Scene, "Edges can be added and removed, and a cycle is refused at instantiation") {
  Graph graph;
  cudaGraphNode_t reader = graph.add_copy(data + 1, data);
  cudaGraphNode_t writer = graph.add_fill(data, 5);
  const auto add = WITH_EDGE_DATA(cudaGraphAddDependencies, v2);
  ok(add(graph.graph, &writer, &reader, nullptr, 1));
  CHECK(fails_with(add(graph.graph, &writer, &reader, nullptr, 1), cudaErrorInvalidValue));
  ok(add(graph.graph, &reader, &writer, nullptr, 1));
  CHECK(fails_with(cudaGraphInstantiate(&graph.executable, graph.graph, 0), cudaErrorInvalidValue));
  ok(WITH_EDGE_DATA(cudaGraphRemoveDependencies, v2)(graph.graph, &reader, &writer, nullptr, 1));

  std::array<cudaGraphNode_t, 2> found{reader, reader};
  std::size_t count = found.size();
  ok(cudaGraphGetRootNodes(graph.graph, found.data(), &count));
  CHECK(count == 1);
  CHECK(found == std::array<cudaGraphNode_t, 2>{writer, nullptr});
  ok(WITH_EDGE_DATA(cudaGraphNodeGetDependentNodes, v2)(writer, found.data(), nullptr, &count));
  CHECK(found[0] == reader);
  ok(graph.launch(first));
  CHECK(data.read(first, 1) == 5);
}

TEST_CASE_METHOD(Scene, "Instantiation is a snapshot, and an upload runs nothing") {
  Graph graph;
  cudaGraphNode_t node = graph.add_fill(data, 1);
  graph.instantiate();
  const FillNode changed{data, 2};
  ok(cudaGraphKernelNodeSetParams(node, &changed.parameters));
  ok(cudaGraphDestroyNode(node));
  CHECK(graph.nodes().empty());
  ok(cudaGraphUpload(graph.executable, first));
  CHECK(data.read(first) == 0);
  ok(graph.launch(first));
  CHECK(data.read(first) == 1);
}

TEST_CASE_METHOD(Scene, "A child graph and a clone are copies") {
  const Graph child;
  cudaGraphNode_t inner = child.add_copy(data + 1, data);
  Graph parent;
  cudaGraphNode_t before = parent.add_fill(data, 3);
  cudaGraphNode_t node = nullptr;
  ok(cudaGraphAddChildGraphNode(&node, parent.graph, &before, 1, child.graph));
  parent.add_copy(data + 2, data + 1, {node});
  ok(cudaGraphDestroyNode(inner));

  Graph clone{nullptr};
  ok(cudaGraphClone(&clone.graph, parent.graph));
  cudaGraphNode_t twin = nullptr;
  ok(cudaGraphNodeFindInClone(&twin, before, clone.graph));
  const FillNode changed{data, 4};
  ok(cudaGraphKernelNodeSetParams(twin, &changed.parameters));
  CHECK(std::ranges::count(clone.nodes(), cudaGraphNodeTypeGraph, type_of) == 1);
  ok(parent.launch(first));
  CHECK(data.read(first, 2) == 3);
  ok(clone.launch(first));
  CHECK(data.read(first, 2) == 4);
}

TEST_CASE_METHOD(Scene, "A user object lives while a graph, an executable graph or a launch holds it") {
  static std::atomic<bool> destroyed;
  static std::atomic<std::thread::id> destroyer;
  destroyed = false;
  const auto destroy = [](void*) {
    destroyer = std::this_thread::get_id();
    destroyed = true;
  };
  Graph graph;
  graph.add_fill(data, 1);
  cudaUserObject_t object = nullptr;
  ok(cudaUserObjectCreate(&object, &destroyed, destroy, 1, cudaUserObjectNoDestructorSync));
  ok(cudaGraphRetainUserObject(graph.graph, object, 1, cudaGraphUserObjectMove));
  ok(graph.launch(first));
  ok(cudaGraphDestroy(std::exchange(graph.graph, nullptr)));
  first.finish();
  Hold hold{first};
  ok(graph.launch(first));
  ok(cudaGraphExecDestroy(std::exchange(graph.executable, nullptr)));
  CHECK_FALSE(within(100ms, [] { return destroyed.load(); }));
  hold.release();
  first.finish();
  CHECK(within(30s, [] { return destroyed.load(); }));
  CHECK(destroyer.load() != std::this_thread::get_id());
}

TEST_CASE("A fault in a graph is sticky", "[faults]") {
  if (!in_own_process()) return;
  const Stream stream;
  Capture capture{stream};
  fixtures::trap(stream);
  ok(capture.end());
  capture.launch(stream);
  const cudaError_t error = cudaStreamSynchronize(stream);
  CHECK(error != cudaSuccess);
  CHECK(capture.launch(stream) == error);
}

}  // namespace
}  // namespace conformance
