// Streams and events, the only part with any behaviour.

#include <cuda_runtime_api.h>

#include "counters.hpp"
#include "null_cuda.hpp"

struct alignas(128) CUstream_st {
  null_cuda::Counter recorded{};
  std::atomic<std::int64_t> ended{0};
  std::atomic<int> refusals{0};
};

struct alignas(64) CUevent_st {
  std::atomic<cudaStream_t> stream{nullptr};
  std::atomic<std::int64_t> position{0};
};

namespace null_cuda {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

alignas(128) constinit std::atomic<Completion> current_completion{Completion::at_once};

cudaError_t synchronize(cudaStream_t stream, std::int64_t position) {
  if (current_completion.load(relaxed) == Completion::held) current_completion.wait(Completion::held);
  if (stream != nullptr && stream->ended.load(relaxed) < position) {
    stream->ended.store(position, relaxed);
    stream->refusals.store(0, relaxed);
  }
  return cudaSuccess;
}

cudaError_t query(cudaStream_t stream, std::int64_t position) {
  constexpr int patience = 64;
  const Completion now = current_completion.load(relaxed);
  if (now == Completion::at_once || stream == nullptr || stream->ended.load(relaxed) >= position) {
    return cudaSuccess;
  }
  if (now == Completion::held || ++stream->refusals <= patience) return cudaErrorNotReady;
  return synchronize(stream, position);
}

}  // namespace

void set_completion(Completion completion) {
  current_completion = completion;
  current_completion.notify_all();
}

}  // namespace null_cuda

using null_cuda::count;
using null_cuda::relaxed;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return count<cudaError_t>("cudaStreamCreateWithFlags");
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/, int /*priority*/) {
  *stream = new CUstream_st;
  return count<cudaError_t>("cudaStreamCreateWithPriority");
}

// It stays allocated, since events may still point to it.
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return count<cudaError_t>("cudaStreamDestroy"); }

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  count<cudaError_t>("cudaStreamQuery");
  return null_cuda::query(stream, stream->recorded.get());
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  count<cudaError_t>("cudaStreamSynchronize");
  return null_cuda::synchronize(stream, stream->recorded.get());
}

cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/, unsigned /*flags*/) {
  return count<cudaError_t>("cudaStreamWaitEvent");
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return count<cudaError_t>("cudaEventCreateWithFlags");
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return count<cudaError_t>("cudaEventDestroy");
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->stream.store(stream, relaxed);
  event->position.store(stream->recorded.add(), relaxed);
  return count<cudaError_t>("cudaEventRecord");
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  count<cudaError_t>("cudaEventQuery");
  return null_cuda::query(event->stream.load(relaxed), event->position.load(relaxed));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  count<cudaError_t>("cudaEventSynchronize");
  return null_cuda::synchronize(event->stream.load(relaxed), event->position.load(relaxed));
}
