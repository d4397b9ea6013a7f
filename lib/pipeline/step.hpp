#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/streaming_ports.hpp"
#include "pipeline/turnstile.hpp"
#include "pipeline/wiring.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

class Lane;
class Outlet;
class Stretch;

/// What all lanes share for one producer.
struct Stage {
  Node* node = nullptr;
  Account* account = nullptr;
  Outlet* outlet = nullptr;  ///< Where it sends, if it is a Sender.
  std::unique_ptr<Turnstile> turnstile;
  std::vector<StreamLease> fixed_streams;               ///< By device id.
  std::vector<std::shared_ptr<DelayLine>> delay_lines;  ///< By port; null unless it reads an earlier frame.
};

/// One producer on one lane. It is the work of that producer's scope, frame after frame, so running it
/// allocates nothing. Only `finish` runs off the lane.
class Step final : public QueuedWork {
 public:
  /// Steps in the order that they became ready. A step is in one queue at a time.
  class Queue {
   public:
    [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
    void push(Step& step) noexcept {
      step.next_in_queue_ = nullptr;
      (empty() ? first_ : last_->next_in_queue_) = &step;
      last_ = &step;
    }
    Step& pop() noexcept { return *std::exchange(first_, first_->next_in_queue_); }

   private:
    Step* first_ = nullptr;
    Step* last_ = nullptr;
  };

  /// `acquired` is the slot for what a synchronizing producer hands on.
  Step(Lane& lane, const Stage& stage, Slot& acquired);

  /// Binds its ports to `slots`, whose last is always absent, and finds its successors among `steps`.
  void connect(const Wiring& wiring, std::size_t index, std::deque<Step>& steps, std::span<Slot> slots);

  [[nodiscard]] Lane& lane() const noexcept { return lane_; }
  [[nodiscard]] const Origin& origin() const noexcept { return scope_.origin(); }

  /// Runs or skips the producer, and adds the steps that this makes ready to `ready`. Returns false if it
  /// must first wait, for another frame or for the device. It then wakes the lane when it can go on.
  bool advance(Queue& ready, CudaSection& section) noexcept;

  void* read(PortId port, Access access, DeviceCopier copier);
  /// Throws if the port is another producer's, or already set.
  Slot& unset_output(PortId port);
  [[nodiscard]] std::uint64_t missed_frames() const;

  /// Throws if the producer is replayable.
  [[nodiscard]] std::uint64_t frame() const;

  // For the stretch that it belongs to, if it is replayable.

  void join(Stretch& stretch) noexcept { stretch_ = &stretch; }
  [[nodiscard]] Scope& scope() noexcept { return scope_; }
  /// Calls the producer, unless it lacks an input, with `ports` in place of the frame's. Its scope is open.
  void produce_into(std::vector<Slot*>& ports);
  /// Its work has ended.
  void release_slots() noexcept;

  bool prepare_to_queue() noexcept override;
  void finish() noexcept override;

 private:
  enum class Phase : std::uint8_t { idle, awaiting_turn, acquiring };

  struct Binding {
    Slot* slot;
    bool required;
  };

  Slot& slot_of(PortId port) const;
  void use_slot(Slot& slot);
  StreamingPorts& streaming();
  bool may_begin(CudaSection& section) noexcept;
  [[nodiscard]] bool is_last_call() const noexcept;
  [[nodiscard]] Slot::State state_of_inputs() const noexcept;
  void acquire(CudaSection& section) noexcept;
  void produce(CudaSection& section) noexcept;
  void make_last_call(ProduceContext& context);
  void publish_outputs();
  void set_outputs(Slot::State state) noexcept;
  void open_scope(CudaSection& section, Part part) noexcept;
  void fail(std::exception_ptr error) noexcept;
  void note_scope_ended() noexcept;
  void leave(Queue& ready, CudaSection& section) noexcept;

  Lane& lane_;
  const Node& node_;
  std::unique_ptr<Producer> own_producer_;
  Producer& producer_;
  const Stage& stage_;
  Turnstile* turnstile_;
  Outlet* outlet_;
  Slot& acquired_;
  Scope scope_;

  std::vector<Slot*> ports_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<Slot*> counted_;
  std::vector<Slot*> held_;  // Those of them that it holds until its work has ended.
  std::vector<Step*> successors_;
  std::size_t predecessors_ = 0;
  std::unique_ptr<StreamingPorts> streaming_;
  std::size_t flush_round_ = 0;  // In which a serial producer has its last call.
  Stretch* stretch_ = nullptr;
  Ending ending_{};
  bool ends_a_destructor_wait_ =
      false;  // Whether one of its values has a destructor that should run promptly.

  Phase phase_ = Phase::idle;
  bool has_failed_ = false;
  bool left_unqueued_ = false;  // Whether its last scope's work needed no finishing.
  std::size_t predecessors_to_run_ = 0;
  Stream* kept_stream_ = nullptr;  // From `acquire` to `produce`.
  Step* next_in_queue_ = nullptr;
};

}  // namespace sluice::detail
