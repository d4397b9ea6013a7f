// Streams, the work on them, and events.

#include <cuda_runtime_api.h>

#include "counters.hpp"
#include "null_cuda.hpp"

// Held work ends when the epoch in which it was queued does.
struct alignas(128) CUstream_st {
  null_cuda::Counter queued{};
  std::atomic<int> epoch{0};
  std::atomic<std::int64_t> ended{0};
  std::atomic<int> refusals{0};
  bool capturing = false;
};

struct alignas(64) CUevent_st {
  std::atomic<cudaStream_t> stream{nullptr};
  std::atomic<std::int64_t> position{0};
  std::atomic<int> epoch{0};
};

namespace null_cuda {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

alignas(128) constinit std::atomic<Completion> current_completion{Completion::at_once};
constinit std::atomic<int> current_epoch{0};

/// The work on a stream up to some position.
struct Point {
  explicit Point(cudaStream_t whole)
      : stream{whole}, position{whole->queued.get()}, epoch{whole->epoch.load(relaxed)} {}
  explicit Point(cudaEvent_t event)
      : stream{event->stream.load(relaxed)},
        position{event->position.load(relaxed)},
        epoch{event->epoch.load(relaxed)} {}

  cudaStream_t stream;
  std::int64_t position;
  int epoch;
};

cudaError_t queue_work(cudaStream_t stream, Call call) {
  stream->queued.add();
  stream->epoch.store(current_epoch.load(relaxed), relaxed);
  return count<cudaError_t>(call);
}

cudaError_t synchronize(const Point& point) {
  if (point.stream == nullptr || point.stream->ended.load(relaxed) >= point.position) return cudaSuccess;
  if (current_completion.load(relaxed) == Completion::held) current_epoch.wait(point.epoch);
  point.stream->ended.store(point.position, relaxed);
  point.stream->refusals.store(0, relaxed);
  return cudaSuccess;
}

cudaError_t query(const Point& point) {
  constexpr int patience = 64;
  const Completion now = current_completion.load(relaxed);
  if (now == Completion::at_once || point.stream == nullptr ||
      point.stream->ended.load(relaxed) >= point.position) {
    return cudaSuccess;
  }
  if (now == Completion::held) return point.epoch == current_epoch ? cudaErrorNotReady : cudaSuccess;
  return ++point.stream->refusals <= patience ? cudaErrorNotReady : synchronize(point);
}

}  // namespace

void set_completion(Completion completion) {
  if (current_completion.exchange(completion) != completion) finish_queued_work();
}

void finish_queued_work() {
  ++current_epoch;
  current_epoch.notify_all();
}

}  // namespace null_cuda

using null_cuda::count;
using null_cuda::Point;
using null_cuda::queue_work;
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
  return null_cuda::query(Point{stream});
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  count<cudaError_t>("cudaStreamSynchronize");
  return null_cuda::synchronize(Point{stream});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t /*stream*/, cudaEvent_t /*event*/, unsigned /*flags*/) {
  return count<cudaError_t>("cudaStreamWaitEvent");
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = stream->capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return count<cudaError_t>("cudaStreamIsCapturing");
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  stream->capturing = true;
  return count<cudaError_t>("cudaStreamBeginCapture");
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  stream->capturing = false;
  *graph = reinterpret_cast<cudaGraph_t>(stream);
  return count<cudaError_t>("cudaStreamEndCapture");
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t /*executable*/, cudaStream_t stream) {
  return queue_work(stream, "cudaGraphLaunch");
}

cudaError_t cudaLaunchKernel(const void* /*kernel*/, dim3 /*grid*/, dim3 /*block*/, void** /*arguments*/,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
  return queue_work(stream, "cudaLaunchKernel");
}

cudaError_t cudaMemcpyAsync(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  return queue_work(stream, "cudaMemcpyAsync");
}

cudaError_t cudaMemsetAsync(void* /*data*/, int /*value*/, std::size_t /*bytes*/, cudaStream_t stream) {
  return queue_work(stream, "cudaMemsetAsync");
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
  queue_work(stream, "cudaEventRecord");
  event->stream.store(stream, relaxed);
  event->position.store(stream->queued.get(), relaxed);
  event->epoch.store(stream->epoch.load(relaxed), relaxed);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  count<cudaError_t>("cudaEventQuery");
  return null_cuda::query(Point{event});
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  count<cudaError_t>("cudaEventSynchronize");
  return null_cuda::synchronize(Point{event});
}
