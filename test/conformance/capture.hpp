#pragma once

#include <utility>

#include "conformance.hpp"

namespace conformance {

/// A stream capture, and then its graph and that graph's executable form.
struct Capture : fixtures::Immovable {
  explicit Capture(cudaStream_t stream, cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal)
      : stream{stream} {
    ok(cudaStreamBeginCapture(stream, mode));
  }

  ~Capture() {
    if (stream != nullptr) end();
    if (executable != nullptr) cudaGraphExecDestroy(executable);
    if (graph != nullptr) cudaGraphDestroy(graph);
    cudaGetLastError();
  }

  cudaError_t end() { return cudaStreamEndCapture(std::exchange(stream, nullptr), &graph); }

  cudaError_t launch(cudaStream_t on) {
    if (stream != nullptr) ok(end());
    if (executable == nullptr) ok(cudaGraphInstantiate(&executable, graph, 0));
    return cudaGraphLaunch(executable, on);
  }

  cudaStream_t stream;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
};

}  // namespace conformance
