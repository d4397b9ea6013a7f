// The same graphs as bare CUDA calls, written for speed. One thread takes the lanes in turn, and waits for a
// lane only when it needs it again. Every buffer is made beforehand, every launch is checked, and an event is
// recorded only where a stream or the host waits for it.

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <vector>

#include "cases/workload.hpp"

namespace bench {
namespace {

using sluice::check;

/// The streams, events and buffers of one frame in flight.
class Lane {
 public:
  explicit Lane(const Setup& setup) : setup_{setup} {
    for (auto& stream : streams_)
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "a stream");
    for (auto& event : events_) {
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync), "an event");
    }
    check(cudaMalloc(&device_, 2 * allocation_bytes), "device memory");
    check(cudaHostAlloc(&pinned_, allocation_bytes, cudaHostAllocDefault), "pinned memory");
    if (!setup.replays) return;
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(streams_[0], cudaStreamCaptureModeThreadLocal), "capturing");
    chain(0);
    check(cudaStreamEndCapture(streams_[0], &graph), "capturing");
    check(cudaGraphInstantiate(&graph_, graph, 0), "instantiating");
    cudaGraphDestroy(graph);
  }

  ~Lane() {
    if (graph_ != nullptr) cudaGraphExecDestroy(graph_);
    cudaFreeHost(pinned_);
    cudaFree(device_);
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
  }

  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  void start(Value input) {
    input_ = input;
    if (graph_ != nullptr) {
      if (setup_.shape == Shape::transfers) std::ranges::copy(samples_, static_cast<char*>(pinned_));
      check(cudaGraphLaunch(graph_, streams_[0]), "a graph's launch");
      result_ = input + setup_.length;
    } else {
      result_ = setup_.shape == Shape::diamond ? diamond(input) : chain(input);
    }
    record(0);
  }

  /// Waits for the lane's frame, if it has one, and checks it.
  void finish() {
    if (!result_) return;
    check(cudaEventSynchronize(events_[0]), "waiting");
    expect(*result_, setup_.shape == Shape::diamond ? diamond_width * (input_ + 2) : input_ + setup_.length);
    result_.reset();
  }

 private:
  Value body(Value input, std::size_t stream = 0) {
    if (setup_.launches) launch(streams_[stream]);
    check(cudaGetLastError(), "a launch");
    return input + 1;
  }

  void record(std::size_t stream) { check(cudaEventRecord(events_[stream], streams_[stream]), "a record"); }

  void wait(std::size_t waiter, std::size_t stream) {
    check(cudaStreamWaitEvent(streams_[waiter], events_[stream], 0), "a wait");
  }

  void copy(void* to, const void* from) {
    check(cudaMemcpyAsync(to, from, allocation_bytes, cudaMemcpyDefault, streams_[0]), "a copy");
  }

  Value chain(Value value) {
    if (setup_.shape == Shape::transfers) {
      std::ranges::copy(samples_, static_cast<char*>(pinned_));
      copy(device_, pinned_);
    }
    for (std::size_t i = 0; i < setup_.length; ++i) {
      if (setup_.shape == Shape::synchronizing) {
        body(value);
        record(0);
        check(cudaEventSynchronize(events_[0]), "waiting");
      }
      value = body(value);
    }
    if (setup_.shape == Shape::transfers) copy(pinned_, device_);
    return value;
  }

  Value diamond(Value input) {
    const Value top = body(input);
    record(0);
    Value sum = body(top);
    for (std::size_t i = 1; i < diamond_width; ++i) {
      wait(i, 0);
      sum += body(top, i);
      record(i);
      wait(0, i);
    }
    return body(sum) - 1;
  }

  Setup setup_;
  std::array<cudaStream_t, diamond_width> streams_{};
  std::array<cudaEvent_t, diamond_width> events_{};
  std::vector<char> samples_ = std::vector<char>(allocation_bytes);
  void* device_ = nullptr;  // Two buffers, which a chain's kernels read and write in turn.
  void* pinned_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
  Value input_ = 0;
  std::optional<Value> result_;
};

class ByHand final : public Workload {
 public:
  explicit ByHand(const Setup& setup)
      : Workload{setup.shape == Shape::diamond ? diamond_width + 2 : setup.length} {
    while (lanes_.size() < setup.lanes) lanes_.emplace_back(setup);
  }

  void run(std::size_t rounds) override {
    for (Value round = 0; round < rounds; ++round) {
      Lane& lane = lanes_[round % lanes_.size()];
      lane.finish();
      lane.start(round);
    }
    for (Lane& lane : lanes_) lane.finish();
  }

 private:
  std::deque<Lane> lanes_;
};

}  // namespace

std::unique_ptr<Workload> by_hand(const Setup& setup) { return std::make_unique<ByHand>(setup); }

}  // namespace bench
