#include "pipeline/step.hpp"

#include "pipeline/lane.hpp"
#include "runtime/observe/occasion.hpp"

namespace sluice {
namespace detail {

inline Slot& Step::slot_of(PortId port) const {
  if (port.node != id_)
    raise(ErrorKind::invalid_argument, "'{}' used a port of another producer", node_->name);
  return *ports_[port.index];
}

inline void* Step::read(PortId port, Access access) {
  const Slot& slot = slot_of(port);
  if (slot.state != Slot::State::present) return nullptr;
  if (access != Access::read || !scope_.try_inherit(slot.origin->mark)) return read_slowly(slot, access);
  return slot.value;
}

inline void* Step::read_slowly(const Slot& slot, Access access) {
  scope_.read(*slot.origin, access, slot.name);
  if (access == Access::in_place) wait_for_readers(slot);
  return slot.value;
}

[[gnu::noinline]] void Step::wait_for_readers(const Slot& slot) {
  for (const auto& [taken, reader] : earlier_readers_) {
    if (taken == &slot) scope_.wait_for(reader->origin().mark);
  }
}

inline Slot& Step::unset_output(PortId port) const {
  Slot& slot = slot_of(port);
  if (slot.state == Slot::State::staged)
    raise(ErrorKind::invalid_use, "'{}' put the product '{}' twice", node_->name, slot.name);
  return slot;
}

inline void Step::release() noexcept {
  if (has_acquired_) [[unlikely]] {
    has_acquired_ = false;
    node_->acquired->destroy(acquired_);
  }
  for (Slot* slot : counted_) slot->release();
}

[[gnu::always_inline]] inline void Step::hand_over(CudaSection& section) noexcept {
  if (origin().mark.stream != nullptr) return lane_->queued(origin().mark);
  holds.release_all();
  release();
  section.disown_error();  // The destructors were the user's.
}

[[gnu::always_inline]] inline void Step::produce(CudaSection& section, bool simple) noexcept {
  scope_.open(section);
  try {
    if (!simple) begin_produce();
    ProduceContext context{scope_, *this};
    producer_->run_produce(context, acquired_);
    // Only successors look, and they run after the commit or the failure.
    for (const Binding& output : outputs_) {
      if (output.slot->state != Slot::State::staged) [[unlikely]] {
        leave_out(output);
      } else {
        output.slot->state = Slot::State::present;
      }
    }
    scope_.commit(has_readers_);
  } catch (...) {
    return fail(std::current_exception(), section);
  }
  hand_over(section);
}

void Step::begin_produce() {
  if (observed_) scope_.observe({&origin(), lane_->frame(), synchronizing_ ? Part::produce : Part::whole});
  quiet = counted_.empty() && !has_acquired_;
  if (kept_stream_ != nullptr) scope_.resume_on(*kept_stream_);
}

void Step::leave_out(const Binding& output) {
  if (output.required) {
    raise(ErrorKind::invalid_use, "'{}' returned without putting '{}': a filter declares it with may_produce",
          node_->name, output.slot->name);
  }
  output.slot->state = Slot::State::absent;
  lane_->note_trouble();
}

// True if `produce` may follow at once.
bool Step::acquire(CudaSection& section) noexcept {
  scope_.open(section);
  if (observed_) scope_.observe({&origin(), lane_->frame(), Part::acquire});
  std::exception_ptr error = caught([&] {
    AcquireContext context{scope_, *this};
    producer_->run_acquire(context, acquired_);
    has_acquired_ = node_->acquired->destroy != nullptr;
    quiet = false;
    kept_stream_ = scope_.share_stream();
    phase_ = Phase::acquiring;
    scope_.commit(false);
  });
  if (error) {
    phase_ = Phase::idle;
    fail(std::move(error), section);
    return false;
  }
  if (origin().mark.stream == nullptr) {
    phase_ = Phase::idle;
    return true;
  }
  lane_->queued(origin().mark);
  Lane::await(*origin().mark.stream, section);
  return false;
}

void Step::run_ready(ReadyQueue& ready, std::size_t& steps_left, CudaSection& section) noexcept {
  while (Step* const step = ready.pop()) {
    if (step->simple_ && !step->lane_->troubled()) [[likely]] {
      step->produce(section, true);
    } else if (!step->advance(section)) {
      continue;
    }
    --steps_left;
    for (Step* successor : step->successors_) {
      if (successor->unblock()) ready.push(*successor);
    }
  }
}

// False if the step must first wait, for its turn or for the device; it then wakes the lane when it can go
// on.
[[gnu::noinline]] bool Step::advance(CudaSection& section) noexcept {
  const Phase phase = std::exchange(phase_, Phase::idle);
  if (turnstile_ != nullptr && phase == Phase::idle && !turnstile_->enter(*this, lane_->turn())) {
    phase_ = Phase::has_turn;
    return false;
  }
  const Slot::State inputs = lane_->interrupted() ? Slot::State::failed : state_of_inputs();
  if (inputs != Slot::State::present) {
    skip(inputs, section);
  } else if (!synchronizing_ || phase == Phase::acquiring || acquire(section)) {
    produce(section, false);
  } else if (phase_ == Phase::acquiring) {
    return false;
  }
  if (kept_stream_ != nullptr) std::exchange(kept_stream_, nullptr)->claim.close();
  if (previous_ != nullptr && origin().mark.stream != nullptr) *previous_ = origin().mark;
  if (turnstile_ != nullptr) {
    if (Step* const next_in_turn = turnstile_->leave()) next_in_turn->lane_->wake(*next_in_turn);
  }
  return true;
}

Slot::State Step::state_of_inputs() const noexcept {
  Slot::State all = Slot::State::present;
  for (const auto& [slot, required] : inputs_) {
    if (slot->state == Slot::State::failed) return Slot::State::failed;
    if (required && slot->state == Slot::State::absent) all = Slot::State::absent;
  }
  return all;
}

void Step::skip(Slot::State outputs, CudaSection& section) noexcept {
  lane_->note_trouble();
  for (const Binding& output : outputs_) output.slot->state = outputs;
  scope_.skip();
  hand_over(section);
}

void Step::fail(std::exception_ptr error, CudaSection& section) noexcept {
  lane_->fail(scope_.blame(std::move(error)));
  for (const Binding& output : outputs_) output.slot->state = Slot::State::failed;
  scope_.abort();
  hand_over(section);
}

// A fault needs no handling here: the lane asks the runtime when it goes on, and at the end of the frame.
void Step::finish(const std::exception_ptr& /*fault*/, std::size_t count) noexcept {
  if (!quiet) return finish_slowly(count);
  lane_->work_ended(count);
}

[[gnu::noinline]] void Step::finish_slowly(std::size_t count) noexcept {
  if (phase_ == Phase::acquiring) {
    lane_->wake(*this);
  } else {
    release();
  }
  lane_->work_ended(count);
}

}  // namespace detail

std::uint64_t AcquireContext::frame() const noexcept { return step_.lane().frame(); }

std::size_t AcquireContext::lane() const noexcept { return step_.lane().index(); }

void* AcquireContext::read_port(detail::PortId port, detail::Access access) {
  return step_.read(port, access);
}

void* AcquireContext::claim_output(detail::PortId port) { return step_.unset_output(port).stage(); }

void AcquireContext::move_output(detail::PortId port, void* value) {
  detail::Slot& slot = step_.unset_output(port);
  slot.type.move(slot.value, value);
  slot.stage();
}

}  // namespace sluice
