#include "pipeline/step.hpp"

#include "pipeline/lane.hpp"
#include "runtime/observe/occasion.hpp"

namespace sluice {

std::uint64_t AcquireContext::frame() const noexcept { return step_.lane().frame(); }

std::size_t AcquireContext::lane() const noexcept { return step_.lane().index(); }

void* AcquireContext::read_port(detail::PortId port, detail::Access access) {
  return step_.read(scope(), port, access);
}

void AcquireContext::put_value(detail::PortId port, void* value) { step_.put(port, value); }

namespace detail {

inline Slot& Step::slot_of(PortId port) const {
  if (port.node != id_)
    raise(ErrorKind::invalid_argument, "'{}' used a port of another producer", node_->name);
  return *ports_[port.index];
}

void* Step::read(Scope& scope, PortId port, Access access) {
  const Slot& slot = slot_of(port);
  if (slot.state != Slot::State::present) return nullptr;
  scope.read(*slot.origin, access, slot.name);
  if (access == Access::in_place) {
    for (const auto& [taken, reader] : earlier_readers_) {
      if (taken == &slot) scope.wait_for(reader->origin_.mark);
    }
  }
  return slot.value;
}

void Step::put(PortId port, void* value) {
  Slot& slot = slot_of(port);
  if (slot.state == Slot::State::staged) {
    raise(ErrorKind::invalid_use, "'{}' put the product '{}' twice", node_->name, slot.name);
  }
  slot.type.move(slot.value, value);
  slot.state = Slot::State::staged;
  slot.constructed = true;
}

inline Slot::State Step::state_of_inputs() const noexcept {
  Slot::State all = Slot::State::present;
  for (const auto& [slot, required] : inputs_) {
    if (slot->state == Slot::State::present) continue;
    if (slot->state == Slot::State::failed) return Slot::State::failed;
    if (required) all = Slot::State::absent;
  }
  return all;
}

inline void Step::release() noexcept {
  if (has_acquired_) [[unlikely]] {
    has_acquired_ = false;
    if (node_->acquired->destroy != nullptr) node_->acquired->destroy(acquired_);
  }
  for (Slot* slot : counted_) slot->release();
}

// The last thing that a step does in a frame.
inline void Step::hand_over(CudaSection& section) noexcept {
  if (kept_stream_ != nullptr) std::exchange(kept_stream_, nullptr)->claim.close();
  if (origin_.mark.stream != nullptr) {
    if (previous_ != nullptr) *previous_ = origin_.mark;
    lane_->queued(origin_.mark);
    return;
  }
  holds.release_all();
  release();
  section.disown_error();  // The destructors were the user's.
}

inline void Step::produce(CudaSection& section) noexcept {
  Scope scope{*core_, section, *this, placement_};
  if (core_->observer() != nullptr) [[unlikely]] {
    scope.observe({&origin_, lane_->frame(), synchronizing_ ? Part::produce : Part::whole});
  }
  std::exception_ptr error = caught([&] {
    if (kept_stream_ != nullptr) scope.resume_on(*kept_stream_);
    for (const auto& output : outputs_) output.slot->state = Slot::State::absent;
    ProduceContext context{scope, *this};
    producer_->run_produce(context, acquired_);
    for (const auto& [slot, required] : outputs_) {
      if (slot->state == Slot::State::staged) {
        slot->state = Slot::State::present;  // To the successors, which run after the commit or the failure.
      } else if (required) {
        raise(ErrorKind::invalid_use,
              "'{}' returned without putting '{}': a filter declares it with may_produce", node_->name,
              slot->name);
      }
    }
    origin_ = scope.commit(has_readers_);
  });
  if (error) return fail(scope, std::move(error), section);
  hand_over(section);
}

// True if `produce` may follow at once.
bool Step::acquire(CudaSection& section) noexcept {
  Scope scope{*core_, section, *this, placement_};
  if (core_->observer() != nullptr) [[unlikely]] {
    scope.observe({&origin_, lane_->frame(), Part::acquire});
  }
  std::exception_ptr error = caught([&] {
    AcquireContext context{scope, *this};
    producer_->run_acquire(context, acquired_);
    has_acquired_ = true;
    kept_stream_ = scope.share_stream();
    phase_ = Phase::acquiring;
    origin_ = scope.commit(false);
  });
  if (error) {
    phase_ = Phase::idle;
    fail(scope, std::move(error), section);
    return false;
  }
  if (origin_.mark.stream == nullptr) {
    phase_ = Phase::idle;
    return true;
  }
  lane_->queued(origin_.mark);
  lane_->await(*origin_.mark.stream, section);
  return false;
}

bool Step::advance(CudaSection& section) noexcept {
  const Phase phase = std::exchange(phase_, Phase::idle);
  if (turnstile_ != nullptr && phase == Phase::idle && !turnstile_->enter(*this, lane_->turn())) {
    phase_ = Phase::has_turn;
    return false;
  }
  const Slot::State inputs = lane_->interrupted() ? Slot::State::failed : state_of_inputs();
  if (inputs != Slot::State::present) {
    skip(inputs, section);
  } else if (!synchronizing_ || phase == Phase::acquiring || acquire(section)) {
    produce(section);
  } else if (phase_ == Phase::acquiring) {
    return false;
  }
  if (turnstile_ != nullptr) {
    if (Step* const next_in_turn = turnstile_->leave()) next_in_turn->lane_->wake(*next_in_turn);
  }
  return true;
}

void Step::skip(Slot::State outputs, CudaSection& section) noexcept {
  for (const auto& output : outputs_) output.slot->state = outputs;
  origin_ = {};
  hand_over(section);
}

void Step::fail(Scope& scope, std::exception_ptr error, CudaSection& section) noexcept {
  lane_->fail(scope.blame(std::move(error)));
  for (const auto& output : outputs_) output.slot->state = Slot::State::failed;
  origin_ = scope.abort();
  hand_over(section);
}

// A fault needs no handling here: the lane asks the runtime before each step and at the end of the frame.
void Step::finish(const std::exception_ptr& /*fault*/) noexcept {
  Lane& lane = *lane_;
  if (phase_ == Phase::acquiring) {
    lane.wake(*this);
  } else {
    release();
  }
  lane.work_ended();
}

}  // namespace detail
}  // namespace sluice
