#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/turnstile.hpp"
#include "pipeline/wiring.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

class Lane;

/// What all lanes share for one producer.
struct Stage {
  Node* node = nullptr;
  Account* account = nullptr;
  std::unique_ptr<Turnstile> turnstile;
  std::vector<StreamLease> fixed_streams;  ///< By device id.
};

/// One producer on one lane. It is the Work of that producer's scope, frame after frame, so running it
/// allocates nothing. Only `finish` runs off the lane.
class Step final : public Work {
 public:
  /// `acquired` is the storage for what a synchronizing producer hands on.
  Step(Lane& lane, const Stage& stage, void* acquired);

  void connect(const Wiring& wiring, std::size_t index, std::deque<Step>& steps, std::span<Slot> slots);

  [[nodiscard]] Lane& lane() const noexcept { return *lane_; }
  [[nodiscard]] const Origin& origin() const noexcept { return scope_.origin(); }

  /// Steps in the order that they became ready.
  class ReadyQueue {
   public:
    void push(Step& step) noexcept {
      step.next_ready = nullptr;
      (first_ == nullptr ? first_ : last_->next_ready) = &step;
      last_ = &step;
    }
    Step* pop() noexcept { return first_ != nullptr ? std::exchange(first_, first_->next_ready) : nullptr; }

   private:
    Step* first_ = nullptr;
    Step* last_ = nullptr;
  };

  /// Runs or skips the steps that are ready, and those that they make ready, counting off each that is done.
  static void run_ready(ReadyQueue& ready, std::size_t& steps_left, CudaSection& section) noexcept;

  void* read(PortId port, Access access);
  /// Throws if the port is another producer's, or already set.
  Slot& unset_output(PortId port) const;

  void finish(const std::exception_ptr& fault, std::size_t count) noexcept override;

  Step* next_ready = nullptr;

 private:
  enum class Phase : std::uint8_t { idle, has_turn, acquiring };

  struct Binding {
    Slot* slot;
    bool required;
  };

  Slot& slot_of(PortId port) const;
  /// Counts off one predecessor, and says whether it was the last.
  bool unblock() noexcept {
    if (predecessors_ == 1) return true;
    if (--waiting_ > 0) return false;
    waiting_ = predecessors_;
    return true;
  }

  void* read_slowly(const Slot& slot, Access access);
  void wait_for_readers(const Slot& slot);
  bool advance(CudaSection& section) noexcept;
  [[nodiscard]] Slot::State state_of_inputs() const noexcept;
  bool acquire(CudaSection& section) noexcept;
  void produce(CudaSection& section, bool simple) noexcept;
  void begin_produce();
  void leave_out(const Binding& output);
  void skip(Slot::State outputs, CudaSection& section) noexcept;
  void fail(std::exception_ptr error, CudaSection& section) noexcept;
  void hand_over(CudaSection& section) noexcept;
  void release() noexcept;
  void finish_slowly(std::size_t count) noexcept;

  Lane* lane_;
  const Node* node_;
  std::unique_ptr<Producer> own_producer_;
  Producer* producer_;
  Turnstile* turnstile_;
  Mark own_previous_;
  Mark* previous_;  // Of a stateful producer.
  Scope scope_;

  std::uint32_t id_;
  Phase phase_ = Phase::idle;
  bool synchronizing_;
  bool observed_;
  bool simple_;                // None of the above, and not stateful.
  bool has_acquired_ = false;  // And it needs destroying.
  bool has_readers_ = false;
  std::size_t predecessors_ = 0;
  std::size_t waiting_ = 0;

  std::vector<Slot*> ports_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<Slot*> counted_;
  std::vector<Step*> successors_;
  std::vector<std::pair<const Slot*, const Step*>> earlier_readers_;  // Of what it takes.

  void* acquired_;
  Stream* kept_stream_ = nullptr;  // From `acquire` to `produce`.
};

}  // namespace sluice::detail
