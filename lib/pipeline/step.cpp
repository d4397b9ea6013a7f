#include "pipeline/step.hpp"

#include "pipeline/channels/outlet.hpp"
#include "pipeline/lane.hpp"

namespace sluice {
namespace detail {

Slot& Step::slot_of(PortId port) const {
  if (port.node != node_.id)
    raise(ErrorKind::invalid_argument, "'{}' used a port of another producer", node_.name);
  return *ports_[port.index];
}

void* Step::read(PortId port, Access access, DeviceCopier copier) {
  const Slot& slot = slot_of(port);
  const PortKind kind = node_.ports[port.index].kind;
  if (slot.state != Slot::State::present) {
    if (kind == PortKind::optional_in || kind == PortKind::previous) return nullptr;
    raise(ErrorKind::invalid_use, "'{}' cannot read '{}' in its last call, which has no inputs", node_.name,
          slot.name);
  }
  const bool crosses = slot.copies && access != Access::remote && scope_.is_away_from(slot.origin->device);
  Access order = crosses ? Access::remote : access;
  if (streaming_) order = streaming_->prepare_read(kind, slot, order);
  scope_.read(*slot.origin, order, slot.name);
  if (access == Access::in_place) {
    for (const Origin* user : slot.users) {
      if (user != &origin()) scope_.wait_for(user->point);
    }
  }
  if (!crosses || !may_hold_device_memory(slot.value, *slot.type)) return slot.value;
  return slot.copies->fetch(scope_, slot.value, copier, slot.name);
}

Slot& Step::unset_output(PortId port) {
  Slot& slot = slot_of(port);
  if (slot.state == Slot::State::staged) {
    raise(ErrorKind::invalid_use, "'{}' put the product '{}' twice", node_.name, slot.name);
  }
  if (slot.carried) {
    make_carried_value(slot, lane_);
    scope_.hold(slot.carried_value->value_hold(), false);
  }
  return slot;
}

std::uint64_t Step::frame() const {
  if (node_.options.replayable) {
    raise(ErrorKind::invalid_use, "'{}' is replayable, so its work cannot depend on the frame's number",
          node_.name);
  }
  return lane_.frame();
}

std::uint64_t Step::missed_frames() const {
  if (turnstile_ == nullptr) {
    raise(ErrorKind::invalid_use, "'{}' cannot count missed frames, since it is no serial producer",
          node_.name);
  }
  return lane_.frame() - turnstile_->expected_frame;
}

bool Step::may_begin(CudaSection& section) noexcept {
  if (streaming_ && !(streaming_->receive_previous() && streaming_->await_arrivals(section))) return false;
  if (turnstile_ == nullptr || turnstile_->enter(*this, lane_.turn())) return true;
  phase_ = Phase::awaiting_turn;
  return false;
}

bool Step::is_last_call() const noexcept {
  return turnstile_ != nullptr && lane_.flush_round() == flush_round_;
}

bool Step::advance(Queue& ready, CudaSection& section) noexcept {
  if (stretch_ != nullptr && stretch_->stands_in_for(*this, section)) {
    scope_.skip(stretch_->origin());
    leave(ready, section);
    return true;
  }
  const Phase phase = std::exchange(phase_, Phase::idle);
  if (phase == Phase::idle && !may_begin(section)) return false;
  const Slot::State inputs = lane_.interrupted() ? Slot::State::failed : state_of_inputs();
  if (inputs != Slot::State::present) {
    set_outputs(inputs);
    scope_.skip();
    // Nobody misses a frame of a flush that has nothing for it.
    if (turnstile_ != nullptr && lane_.flush_round() > 0 && inputs == Slot::State::absent)
      ++turnstile_->expected_frame;
  } else {
    has_failed_ = false;
    if (node_.kind == ProducerKind::synchronizing && phase != Phase::acquiring) acquire(section);
    if (phase_ == Phase::acquiring) return false;
    if (!has_failed_) produce(section);
    if (turnstile_ != nullptr && !has_failed_) turnstile_->expected_frame = lane_.frame() + 1;
  }
  if (outlet_ != nullptr) {
    outlet_->send(lane_, origin(),
                  inputs == Slot::State::present && has_failed_ ? Slot::State::failed : inputs);
    section.disown_error();  // The user's destructors may have run.
  }
  leave(ready, section);
  return true;
}

Slot::State Step::state_of_inputs() const noexcept {
  if (is_last_call()) return Slot::State::present;
  // In a flush, a producer runs only on what a last call has published.
  const auto is_present = [](const Binding& input) { return input.slot->state == Slot::State::present; };
  const bool idle = lane_.flush_round() > 0 && std::ranges::none_of(inputs_, is_present);
  Slot::State all = idle ? Slot::State::absent : Slot::State::present;
  for (const auto& [slot, required] : inputs_) {
    if (slot->state == Slot::State::failed) return Slot::State::failed;
    if (required && slot->state == Slot::State::absent) all = Slot::State::absent;
  }
  return all;
}

void Step::open_scope(CudaSection& section, Part part) noexcept {
  may_free_memory = ends_a_destructor_wait_;
  scope_.open(section, {&origin(), lane_.frame(), part});
}

bool Step::prepare_to_queue() noexcept {
  left_unqueued_ = holds.empty() && held_.empty() && phase_ != Phase::acquiring;
  if (!left_unqueued_) lane_.expect_work();
  return !left_unqueued_;
}

void Step::note_scope_ended() noexcept {
  if (origin().point.stream != nullptr) lane_.note_queued(origin().point, left_unqueued_ ? this : nullptr);
}

void Step::acquire(CudaSection& section) noexcept {
  open_scope(section, Part::acquire);
  try {
    scope_.start();
    if (streaming_) streaming_->hold_inputs();
    AcquireContext context{passkey, scope_, *this};
    producer_.run_acquire(context, acquired_.value);
    acquired_.constructed = acquired_.counted();
    kept_stream_ = scope_.share_stream();
    phase_ = Phase::acquiring;
    scope_.commit({.reserve = false, .record = true});
  } catch (...) {
    phase_ = Phase::idle;
    fail(std::current_exception());
  }
  note_scope_ended();
  if (has_failed_) return;
  if (origin().point.stream == nullptr) {
    phase_ = Phase::idle;
  } else {
    Lane::await(*origin().point.stream, section);
  }
}

void Step::produce(CudaSection& section) noexcept {
  open_scope(section, node_.kind == ProducerKind::synchronizing ? Part::produce : Part::whole);
  try {
    if (kept_stream_ != nullptr) {
      scope_.resume_on(*kept_stream_);
    } else {
      scope_.start();
    }
    if (streaming_) streaming_->hold_inputs();
    ProduceContext context{passkey, scope_, *this};
    if (is_last_call()) {
      make_last_call(context);
    } else {
      producer_.run_produce(context, acquired_.value);
    }
    publish_outputs();  // Only successors look, and they run after the commit or the failure.
    scope_.commit(ending_);
  } catch (...) {
    fail(std::current_exception());
  }
  note_scope_ended();
}

// A last call may queue nothing, and only publish the state that earlier calls are still writing.
void Step::make_last_call(ProduceContext& context) {
  producer_.run_flush(context);
  const Point previous = turnstile_->previous;
  if (previous.stream == nullptr) return;
  if (!scope_.is_away_from(previous.stream->device())) scope_.follow(previous.stream->device(), "its state");
  scope_.wait_for(previous);
}

void Step::publish_outputs() {
  for (const auto& [slot, required] : outputs_) {
    const bool was_put = slot->state == Slot::State::staged;
    if (!was_put && required && !is_last_call()) {
      raise(ErrorKind::invalid_use,
            "'{}' returned without putting '{}': a filter declares it with may_produce", node_.name,
            slot->name);
    }
    slot->state = was_put ? Slot::State::present : Slot::State::absent;
  }
}

void Step::set_outputs(Slot::State state) noexcept {
  for (const Binding& output : outputs_) output.slot->state = state;
}

void Step::fail(std::exception_ptr error) noexcept {
  has_failed_ = true;
  lane_.fail(scope_.blame(std::move(error)));
  set_outputs(Slot::State::failed);
  scope_.abort();
}

void Step::leave(Queue& ready, CudaSection& section) noexcept {
  const bool queued_work = origin().point.stream != nullptr;
  if (streaming_) streaming_->leave();
  if (!queued_work) {
    holds.release_all();
    release_slots();
  }
  for (Slot* slot : counted_) {
    if (--slot->users_to_run == 0) lane_.give_up(*slot);
  }
  if (!queued_work || ends_a_destructor_wait_)
    section.disown_error();  // The user's destructors may have run.

  if (kept_stream_ != nullptr) std::exchange(kept_stream_, nullptr)->claim.close();
  if (turnstile_ != nullptr) {
    if (queued_work) turnstile_->previous = origin().point;
    if (Step* const next_in_turn = turnstile_->leave()) next_in_turn->lane_.wake(*next_in_turn);
  }
  for (Step* successor : successors_) {
    if (--successor->predecessors_to_run_ > 0) continue;
    successor->predecessors_to_run_ = successor->predecessors_;
    ready.push(*successor);
  }
}

void Step::release_slots() noexcept {
  for (Slot* slot : held_) slot->release();
}

// A fault needs no handling here. The lane asks the runtime when it goes on, and at the end of the frame.
void Step::finish() noexcept {
  if (phase_ == Phase::acquiring) {
    lane_.wake(*this);
  } else {
    release_slots();
  }
  lane_.work_ended();
}

}  // namespace detail

std::uint64_t AcquireContext::frame() const { return step_.frame(); }

std::size_t AcquireContext::lane() const noexcept { return step_.lane().index(); }

std::uint64_t AcquireContext::missed_frames() const { return step_.missed_frames(); }

void* AcquireContext::read_port(detail::PortId port, detail::Access access, detail::DeviceCopier copier) {
  return step_.read(port, access, copier);
}

void* AcquireContext::claim_output(detail::PortId port) { return step_.unset_output(port).stage(); }

void AcquireContext::move_output(detail::PortId port, void* value) {
  detail::Slot& slot = step_.unset_output(port);
  slot.type->move(slot.value, value);
  slot.stage();
}

}  // namespace sluice
