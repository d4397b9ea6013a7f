#pragma once

#include <deque>
#include <vector>

#include "pipeline/graph_spec.hpp"
#include "pipeline/slot.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

class Lane;
class Step;

/// Gives a carried slot the storage for this frame's value.
void make_carried_value(Slot& slot, const Lane& lane);
/// Sends a carried slot's value, or the news that there is none, to the frames that will read it.
void send_to_later_frames(Slot& slot, const Lane& lane) noexcept;
/// The same two steps for the graph's input, which it moves out of the frame's future.
void carry_input(Slot& slot, Lane& lane) noexcept;

/// What a step must do for the ports that reach beyond its frame, or that wait for the device. Most steps
/// have no such port, and no such object.
class StreamingPorts final : private QueuedWork {
 public:
  StreamingPorts(Step& step, Scope& scope) noexcept : step_{step}, scope_{scope} {}
  ~StreamingPorts() = default;
  StreamingPorts(const StreamingPorts&) = delete;
  StreamingPorts& operator=(const StreamingPorts&) = delete;

  /// Gives the slot in which the step will find the value that `current` had in an earlier frame.
  Slot& add_previous(Slot& current, DelayLine& line);
  void add(const PortSpec& port, Slot& slot);

  /// Each of these two returns false if the step must wait, and then wakes it when it should ask again.
  bool receive_previous() noexcept;
  bool await_arrivals(CudaSection& section) noexcept;

  /// Counts the open scope among the users of the carried values that it may read.
  void hold_inputs();
  /// How the scope is to read such a port. It has a say in the device only if it may hold device memory.
  Access prepare_read(PortKind kind, const Slot& slot, Access access);
  /// The step has run, or has been skipped.
  void leave() noexcept;

 private:
  struct Earlier {
    DelayLine* line = nullptr;
    Slot slot;
  };

  void finish() noexcept override;

  Step& step_;
  Scope& scope_;
  std::deque<Earlier> earlier_;
  std::size_t received_ = 0;
  std::vector<Slot*> on_host_;
  std::vector<Slot*> carried_inputs_;
  std::vector<Slot*> carried_outputs_;
};

}  // namespace sluice::detail
