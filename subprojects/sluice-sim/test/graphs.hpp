#pragma once

#include <array>
#include <utility>
#include <vector>

#include "fixtures.hpp"

namespace fixtures {

/// A graph, and from its first launch on its executable form.
struct Graph : Immovable {
  Graph() { ok(cudaGraphCreate(&graph, 0)); }
  explicit Graph(cudaGraph_t graph) : graph{graph} {}

  ~Graph() {
    if (executable != nullptr) cudaGraphExecDestroy(executable);
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaGetLastError();
  }

  void instantiate(unsigned long long flags = 0) { ok(cudaGraphInstantiate(&executable, graph, flags)); }

  cudaError_t launch(cudaStream_t on) {
    if (executable == nullptr) instantiate();
    return cudaGraphLaunch(executable, on);
  }

  cudaGraphExecUpdateResult update_from(const Graph& other) const {
    cudaGraphExecUpdateResultInfo info{};
    const cudaError_t error = cudaGraphExecUpdate(executable, other.graph, &info);
    CHECK(error ==
          (info.result == cudaGraphExecUpdateSuccess ? cudaSuccess : cudaErrorGraphExecUpdateFailure));
    CHECK(cudaGetLastError() == error);
    return info.result;
  }

  [[nodiscard]] std::vector<cudaGraphNode_t> nodes() const {
    std::size_t count = 0;
    ok(cudaGraphGetNodes(graph, nullptr, &count));
    std::vector<cudaGraphNode_t> found(count);
    if (count != 0) ok(cudaGraphGetNodes(graph, found.data(), &count));
    return found;
  }

  /// Adds the kernel that `fill` launches, for one element.
  cudaGraphNode_t add_fill(int* to, int value, const std::vector<cudaGraphNode_t>& after = {}) const;
  cudaGraphNode_t add_copy(int* to, const int* from, const std::vector<cudaGraphNode_t>& after = {}) const {
    cudaGraphNode_t node = nullptr;
    ok(cudaGraphAddMemcpyNode1D(&node, graph, after.data(), after.size(), to, from, sizeof(int),
                                cudaMemcpyDefault));
    return node;
  }

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
};

/// The parameters of a node that writes one element.
struct FillNode : Immovable {
  FillNode(int* to, int value) : to{to}, value{value} {}

  int* to;
  int count = 1;
  int value;
  std::array<void*, 4> arguments{static_cast<void*>(&to), &count, &value, &count};
  cudaKernelNodeParams parameters{fill_function(), dim3{}, dim3{}, 0, arguments.data(), nullptr};
};

inline cudaGraphNode_t Graph::add_fill(int* to, int value, const std::vector<cudaGraphNode_t>& after) const {
  cudaGraphNode_t node = nullptr;
  const FillNode fill{to, value};
  ok(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &fill.parameters));
  return node;
}

/// A stream capture, and then its graph.
struct Capture : Graph {
  explicit Capture(cudaStream_t stream, cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal)
      : Graph{nullptr}, stream{stream} {
    ok(cudaStreamBeginCapture(stream, mode));
  }

  ~Capture() {
    if (stream != nullptr) end();
  }

  cudaError_t end() { return cudaStreamEndCapture(std::exchange(stream, nullptr), &graph); }

  /// Ends the capture first, if that is still to do.
  cudaError_t replay(cudaStream_t on) {
    if (stream != nullptr) ok(end());
    return launch(on);
  }

  cudaStream_t stream;
};

}  // namespace fixtures
