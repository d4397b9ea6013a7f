#include "pipeline/streaming_ports.hpp"

#include <utility>

#include "pipeline/lane.hpp"

namespace sluice::detail {

void make_carried_value(Slot& slot, const Lane& lane) {
  slot.carried_value = FutureState::make<CarriedValue>(*slot.type, &lane.state().futures());
  slot.value = slot.carried_value->value.get();
}

void send_to_later_frames(Slot& slot, const Lane& lane) noexcept {
  const Ref<CarriedValue> value =
      slot.state == Slot::State::present ? slot.carried_value : Ref<CarriedValue>{};
  if (value) {
    value->frame = lane.frame();
    value->series = lane.series();
    value->product.set_devices(lane.state().shared_devices());
    value->product.publish(*slot.origin, *slot.type);
    value->outcome.succeed();  // A reader is ordered by the origin, and has no outcome to wait for.
  }
  for (DelayLine* line : slot.delay_lines) {
    if (lane.ends_series()) line->cut_after(lane.turn());
    if (Step* const waiting = line->send(lane.turn(), value)) waiting->lane().wake(*waiting);
  }
}

void carry_input(Slot& slot, Lane& lane) noexcept {
  if (std::exchange(slot.constructed, false)) {
    void* const submitted = slot.value;
    const std::exception_ptr error = caught([&] {
      make_carried_value(slot, lane);
      slot.type->move(slot.value, submitted);
      slot.carried_value->value.mark_constructed();
    });
    if (slot.type->destroy != nullptr) slot.type->destroy(submitted);
    if (error) {
      slot.state = Slot::State::failed;
      lane.fail({error, {}});
    }
  }
  send_to_later_frames(slot, lane);
}

Slot& StreamingPorts::add_previous(Slot& current, DelayLine& line) {
  current.delay_lines.push_back(&line);
  Earlier& earlier = earlier_.emplace_back();
  earlier.line = &line;
  earlier.slot.type = current.type;
  earlier.slot.name = current.name;
  earlier.slot.carried = true;
  if (current.copies)
    earlier.slot.copies = std::make_unique<DeviceCopies>(*current.type, current.copies->devices());
  return earlier.slot;
}

void StreamingPorts::add(const PortSpec& port, Slot& slot) {
  if (port.kind == PortKind::on_host) on_host_.push_back(&slot);
  if (slot.carried) (port.is_output() ? carried_outputs_ : carried_inputs_).push_back(&slot);
}

bool StreamingPorts::receive_previous() noexcept {
  const Lane& lane = step_.lane();
  for (; received_ < earlier_.size(); ++received_) {
    auto& [line, slot] = earlier_[received_];
    std::optional<Ref<CarriedValue>> received = line->receive(lane.turn(), step_);
    if (!received) return false;
    slot.begin_frame();
    slot.state = Slot::State::absent;
    slot.carried_value = *std::move(received);
    // A frame that was cancelled before it had a lane leaves a gap in the frames, but not in the turns.
    const CarriedValue* const value = slot.carried_value.get();
    if (value == nullptr || value->frame + line->delay() != lane.frame() || value->series != lane.series())
      continue;
    slot.state = Slot::State::present;
    slot.value = value->value.get();
    slot.origin = &value->product.origin();
  }
  return true;
}

bool StreamingPorts::await_arrivals(CudaSection& section) noexcept {
  for (const Slot* slot : on_host_) {
    const Point point = slot->origin->point;
    if (slot->state != Slot::State::present || point.passed()) continue;
    step_.lane().expect_work();
    point.stream->finish_after(point.position, *this);
    point.stream->watcher().follow(point);
    Lane::await(*point.stream, section);
    return false;
  }
  return true;
}

void StreamingPorts::finish() noexcept {
  Lane& lane = step_.lane();
  lane.wake(step_);
  lane.work_ended();
}

void StreamingPorts::hold_inputs() {
  for (const Slot* slot : carried_inputs_) {
    if (slot->state == Slot::State::present) scope_.read(*slot->carried_value, Access::unordered);
  }
}

Access StreamingPorts::prepare_read(PortKind kind, const Slot& slot, Access access) {
  if (kind != PortKind::previous && kind != PortKind::on_host) return access;
  if (access == Access::read && slot.origin->device != Origin::no_device &&
      may_hold_device_memory(slot.value, *slot.type)) {
    scope_.follow(slot.origin->device, slot.name);
  }
  // An earlier frame's stream is left to that frame.
  return kind == PortKind::previous ? Access::remote : Access::unordered;
}

void StreamingPorts::leave() noexcept {
  received_ = 0;
  for (Slot* slot : carried_outputs_) send_to_later_frames(*slot, step_.lane());
}

}  // namespace sluice::detail
