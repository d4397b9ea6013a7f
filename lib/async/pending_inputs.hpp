#pragma once

#include <sluice/async/executor.hpp>

#include "async/future_state.hpp"
#include "core/small_vector.hpp"

namespace sluice::detail {

/// The futures that some work has read while they were pending. They end before it does on the device, but
/// another thread may be the one to resolve them, and the work's own future must not be ready first.
class PendingInputs : private Listener, private Task {
 public:
  void add_input(FutureState& input) {
    if (!input.outcome.pending()) return;
    inputs_.reserve(1);
    input.follow();
    inputs_.push(&input);
  }

 protected:
  PendingInputs() = default;
  ~PendingInputs() { forget_inputs(); }

  /// Calls `inputs_resolved`, at once or on the thread that resolves the last of them. It never blocks.
  void await_inputs() noexcept {
    while (!inputs_.empty()) {
      FutureState& input = *inputs_.pop();
      const bool listening = input.ask() == Status::State::pending && input.outcome.listen(*this);
      input.unfollow();
      if (listening) return;
    }
    inputs_resolved();
  }

  void forget_inputs() noexcept {
    while (!inputs_.empty()) inputs_.pop()->unfollow();
  }

 private:
  virtual void inputs_resolved() noexcept = 0;

  // The executor keeps a long chain of readers off the stack.
  void notify() noexcept override { inline_executor()->post(*this); }
  void run() noexcept override { await_inputs(); }

  SmallVector<FutureState*, 4> inputs_;
};

}  // namespace sluice::detail
