// The same graphs as bare CUDA calls on one thread, which checks every launch and blocks when it must wait.

#include <array>
#include <utility>

#include <sluice/core/error.hpp>

#include "cases/workload.hpp"

namespace bench {
namespace {

using sluice::check;

class ByHand final : public Workload {
 public:
  explicit ByHand(Shape shape)
      : Workload{shape == Shape::diamond ? diamond_width + 2 : chain_length}, shape_{shape} {
    for (auto& stream : streams_)
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "a stream");
    for (auto& event : events_) check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "an event");
  }

  ~ByHand() override {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    for (cudaStream_t stream : streams_) cudaStreamDestroy(stream);
  }

  void run(std::size_t rounds) override {
    for (Value round = 0; round < rounds; ++round) {
      const bool is_diamond = shape_ == Shape::diamond;
      const Value result = is_diamond ? diamond(round) : chain(round);
      check(cudaEventSynchronize(events_[0]), "waiting");
      expect(result, is_diamond ? diamond_width * (round + 2) : round + chain_length);
    }
  }

 private:
  Value body(Value input, std::size_t stream = 0) {
    check(cudaGetLastError(), "a launch");
    check(cudaEventRecord(events_[stream], streams_[stream]), "a record");
    return input + 1;
  }

  Value chain(Value value) {
    void* memory = nullptr;
    for (std::size_t i = 0; i < chain_length; ++i) {
      if (shape_ == Shape::synchronizing) {
        body(value);
        check(cudaEventSynchronize(events_[0]), "waiting");
      }
      void* const input = memory;
      if (shape_ == Shape::chain_alloc)
        check(cudaMallocAsync(&memory, allocation_bytes, streams_[0]), "memory");
      value = body(value);
      if (input != nullptr) check(cudaFreeAsync(input, streams_[0]), "a free");
    }
    if (memory != nullptr) check(cudaFreeAsync(memory, streams_[0]), "a free");
    return value;
  }

  Value diamond(Value input) {
    const Value top = body(input);
    for (std::size_t i = 1; i < diamond_width; ++i)
      check(cudaStreamWaitEvent(streams_[i], events_[0], 0), "a fork");
    Value sum = 0;
    for (std::size_t i = 0; i < diamond_width; ++i) sum += body(top, i);
    for (std::size_t i = 1; i < diamond_width; ++i)
      check(cudaStreamWaitEvent(streams_[0], events_[i], 0), "a join");
    return body(sum) - 1;
  }

  Shape shape_;
  std::array<cudaStream_t, diamond_width> streams_{};
  std::array<cudaEvent_t, diamond_width> events_{};
};

}  // namespace

std::unique_ptr<Workload> by_hand(Shape shape) { return std::make_unique<ByHand>(shape); }

}  // namespace bench
