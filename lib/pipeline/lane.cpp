#include "pipeline/lane.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "memory/give_up.hpp"
#include "pipeline/engine.hpp"

namespace sluice::detail {
namespace {

using Activity = MemoryUser::Activity;
using Clock = std::chrono::steady_clock;

thread_local constinit const Engine* running = nullptr;

/// Holds a slot's value until one of its uses has ended.
class SlotUse final : public QueuedWork {
 public:
  SlotUse(Lane& lane, Slot& slot) noexcept : lane_{lane}, slot_{slot} {}

  void finish() noexcept override {
    slot_.release();
    lane_.work_ended();
    delete this;
  }

 private:
  Lane& lane_;
  Slot& slot_;
};

/// Finishes the work on `stream` that has ended.
void poll(Stream& stream, CudaSection& section) noexcept {
  stream.watcher().poll(stream);
  section.disown_error();  // The user's destructors may have run.
}

}  // namespace

Lane::Lane(Engine& engine, std::size_t index, int device, std::shared_ptr<FrameNeeds> needs)
    : engine_{engine},
      state_{engine.state()},
      index_{index},
      device_{device},
      slots_(engine.wiring().products.size() + 1),
      acquired_(engine.stages().size()) {
  const Wiring& wiring = engine.wiring();
  for (const Stage& stage : engine.stages()) steps_.emplace_back(*this, stage, acquired_[steps_.size()]);
  make_slots();
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    steps_[i].connect(wiring, i, steps_, slots_);
    if (wiring.nodes[i].predecessors == 0) roots_.push_back(&steps_[i]);
  }
  stretches_ = Stretch::make_all(engine, *this, steps_, slots_);
  ends_.reserve(2 * steps_.size() + stretches_.size());
  memory_user_.tally = Ref{new FrameTally{std::move(needs)}};
  if (slots_.front().type->may_hold_memory()) memory_user_.input_may_hold_memory = true;
}

void Lane::make_slots() {
  Layout layout;
  std::vector<std::pair<Slot*, std::size_t>> offsets;
  const auto add = [&](Slot& slot, const ProductType& type, bool has_room_here) {
    slot.type = &type;
    if (has_room_here) offsets.emplace_back(&slot, layout.add(type));
    if (slot.counted()) counted_.push_back(&slot);
  };
  for (std::size_t i = 0; i < steps_.size(); ++i)
    add(acquired_[i], *engine_.stages()[i].node->acquired, true);
  for (std::size_t i = 0; const Wiring::Product& product : engine_.wiring().products) {
    Slot& slot = slots_[i++];
    const bool is_input = product.maker == Wiring::none;  // The input stays in its future.
    slot.carried = product.later_reader != Wiring::none;
    slot.parameter = product.parameter;  // It stays in the future too, which also destroys it.
    if (engine_.fetching_devices() > 0 && !slot.parameter) {
      slot.copies = std::make_unique<DeviceCopies>(*product.port->type, engine_.fetching_devices());
    }
    add(slot, slot.parameter ? product_type<void> : *product.port->type, !is_input && !slot.carried);
    if (slot.carried && slot.type->may_hold_memory()) memory_user_.input_may_hold_memory = true;
    slot.name = product.port->product;
    slot.origin = is_input ? &nowhere_ : &steps_[product.maker].origin();
    slot.kept = product.kept;
  }
  const std::align_val_t alignment{layout.alignment};
  values_ = {static_cast<std::byte*>(::operator new(layout.size, alignment)), FreeAligned{alignment}};
  for (const auto& [slot, offset] : offsets) slot->value = values_.get() + offset;
}

bool Lane::ends_series() const noexcept { return flush_round() == engine_.wiring().flush_frames; }

const Engine* Lane::running_engine() noexcept { return running; }

void Lane::start(Ref<FrameFuture> future, std::uint64_t turn) noexcept {
  future_ = std::move(future);
  frame_ = future_->index;
  turn_ = turn;
  begun_ = failed_ = false;
  ++engine_.frames_not_begun;
  engine_.executor().post(task_);
}

void Lane::begin_frame() noexcept {
  --engine_.frames_not_begun;
  began_at_ = Clock::now();
  steps_left_ = steps_.size();
  memory_user_.unfinished = 1;
  memory_user_.outputs_may_hold_memory = turn_ > 0 && engine_.outputs_may_hold_memory();
  for (Slot* slot : counted_) slot->begin_frame();
  if (const Ref<FutureState>& cause = future_->gap.cause) {
    fail({cause->outcome.failure().error, cause->outcome.failure().producer});
  }
  Slot& input = slots_.front();
  input.value = future_->input;
  input.constructed = input.value != nullptr;
  input.state = input.constructed ? Slot::State::present : Slot::State::absent;
  if (input.carried) carry_input(input, *this);
  if (input.counted() && input.users.empty()) give_up(input);
  for (std::size_t i = 1; const std::shared_ptr<const void>& parameter : future_->parameters) {
    slots_[i].value = const_cast<void*>(parameter.get());
    slots_[i++].state = Slot::State::present;
  }
  for (Step* root : roots_) ready_.push(*root);
}

void Lane::run_steps() noexcept {
  const DriverVisit visit;
  const Engine* const outer = std::exchange(running, &engine_);
  ++this_thread.unfinished;
  memory_user_.set_activity(Activity::running);
  bool all_ran = false;
  {
    // An inline lane may find itself inside a scope, which must not come to keep the frame's products.
    const NoKeeper no_keeper;
    CudaSection section;
    if (!std::exchange(begun_, true)) begin_frame();
    all_ran = run_until_parked(section);
    if (all_ran) leave_streams(section);
  }
  --this_thread.unfinished;
  running = outer;
  if (!all_ran) return;  // Another thread may have the lane already.
  if (!failed_ && flush_round() == 0) memory_user_.tally->needs().known = true;
  memory_user_.set_activity(Activity::ending);
  if (failed_) engine_.fail_early(*future_, std::exchange(failure_, {}));
  work_ended();
}

// Returns true, without parking, once every step has run.
bool Lane::run_until_parked(CudaSection& section) noexcept {
  while (true) {
    while (!ready_.empty()) steps_left_ -= ready_.pop().advance(ready_, section) ? 1 : 0;
    if (steps_left_ == 0) return true;
    // What has been queued must be able to finish while the lane waits, since another frame may need its
    // memory.
    for (End& end : ends_) follow(end, section);
    const std::scoped_lock lock{mutex_};
    ready_ = std::exchange(woken_, {});
    if (!ready_.empty()) continue;
    memory_user_.set_activity(Activity::parked);
    parked_ = true;
    return false;
  }
}

void Lane::wake(Step& step) noexcept {
  std::unique_lock lock{mutex_};
  if (!std::exchange(parked_, false)) return woken_.push(step);
  lock.unlock();
  ready_.push(step);
  memory_user_.set_activity(Activity::posted);
  engine_.executor().post(task_);
}

void Lane::note_queued(Point point, QueuedWork* unqueued) noexcept {
  if (ends_.empty() || ends_.back().point.stream != point.stream) {
    std::erase_if(ends_, [&](const End& end) { return end.point.stream == point.stream; });
    ends_.emplace_back();
  }
  ends_.back() = {point, unqueued};
}

// Has the work up to `point` finished when it ends. If the frame has failed, or the record does, the watcher
// asks the stream instead.
void Lane::mark(Point point) const noexcept {
  if (!process_running()) return;
  Stream& stream = *point.stream;
  if (!failed_) state_.health().notice(caught([&] { stream.events.cover(point.position); }));
  stream.watcher().follow(point);
}

// Has the frame count the work as unfinished until it has ended.
void Lane::follow(End& end, CudaSection& section) noexcept {
  if (QueuedWork* const unqueued = std::exchange(end.unqueued, nullptr)) {
    expect_work();
    end.point.stream->finish_after(end.point.position, *unqueued);
    if (end.point.passed()) section.disown_error();  // The user's destructors may have run.
  }
  mark(end.point);
}

void Lane::leave_streams(CudaSection& section) noexcept {
  if (!process_running()) {
    if (!ends_.empty()) expect_work();  // Its end can no longer be known, so the frame must not end either.
    return;
  }
  for (End& end : ends_) {
    end.point.stream->claim.give_up(end.point.position);
    follow(end, section);
  }
  await_ends(section);
  ends_.clear();
}

// Waking a sleeper costs as much as two kernel launches. So while other frames are waiting for a thread, a
// short frame only lines its streams up. A sleeper is woken for the line by a long frame, or when just one
// frame is left waiting.
void Lane::await_ends(CudaSection& section) noexcept {
  constexpr std::chrono::microseconds short_frame{100};
  Watcher& watcher = state_.devices().watcher();
  const std::size_t frames_behind = engine_.frames_not_begun;
  const bool lines_up = frames_behind > 0 && Clock::now() - began_at_ < short_frame;
  for (const End& end : ends_) {
    // The end of the last stream's work also shows the end of all that it waited for.
    Stream& stream = *end.point.stream;
    if (&end != &ends_.back() && ends_.back().point.stream->is_after(end.point)) continue;
    // A query seldom finds work over that has only just been queued. So after a miss, some frames go without.
    if (frames_without_query_ == 0) {
      poll(stream, section);
      if (!end.point.passed()) frames_without_query_ = 16;
    }
    if (lines_up) {
      watcher.line_up(stream);
    } else {
      watcher.hurry(stream);
    }
  }
  if (frames_without_query_ > 0) --frames_without_query_;
  if (frames_behind == 1 || (frames_behind > 1 && !lines_up)) watcher.hurry_line();
}

void Lane::await(Stream& stream, CudaSection& section) noexcept {
  poll(stream, section);
  stream.watcher().hurry(stream);
}

void Lane::give_up(Slot& slot) noexcept {
  const bool gives_up_value = slot.constructed && !slot.kept;
  if ((gives_up_value || slot.copies) && slot.type->visit_buffers != nullptr) {
    uses_.clear();
    for (const Origin* user : slot.users) uses_.add(user->point);
    const bool copy_is_freed = slot.copies && slot.copies->give_up(uses_, state_.devices());
    const GivenUp given =
        gives_up_value ? give_up_buffers(slot.value, *slot.type, uses_, state_.devices()) : GivenUp{};
    if (given.some_kept && slot.lasts_the_frame()) destroy_after_uses(slot);
    if (given.some_to_free || given.some_kept || copy_is_freed) {
      for (const Point use : uses_) mark(use);
    }
  }
  if (!slot.kept) slot.carried_value = {};
  if (!slot.lasts_the_frame()) slot.release();
}

// For a value that would last the frame, but could not give up all its buffers. If the heap runs out, a hold
// is left over, and the value does last the frame.
void Lane::destroy_after_uses(Slot& slot) noexcept {
  slot.holds = 1;
  for (const Point use : uses_) {
    ++slot.holds;
    auto* const work = new (std::nothrow) SlotUse{*this, slot};
    if (work == nullptr) continue;
    expect_work();
    use.stream->finish_after(use.position, *work);
  }
  slot.release();
}

bool Lane::interrupted() noexcept {
  const Health& health = state_.health();
  if (health.usable() && frame_ >= engine_.cancelled_below() && !future_->gap.cause) return false;
  if (failed_) return true;
  fail({caught([&] {
          health.require_usable();
          raise(ErrorKind::cancelled, "frame {} was cancelled", frame_);
        }),
        {}});
  return true;
}

void Lane::fail(Failure failure) noexcept {
  if (!std::exchange(failed_, true)) failure_ = std::move(failure);
}

void Lane::work_ended() noexcept {
  if (--memory_user_.unfinished == 0) await_inputs();
}

void Lane::inputs_resolved() noexcept {
  std::exception_ptr error = state_.health().fault();
  {
    const Retiring retiring;
    if (!failed_ && !error) error = caught([this] { engine_.frame_format().fill(*future_, slots_); });
    for (Slot* slot : counted_) {
      if (slot->lasts_the_frame()) {
        slot->destroy();
      } else if (slot->kept) {
        slot->carried_value = {};
        slot->release();
      }
    }
    future_->drop_parameters();
  }
  engine_.end_frame(*this, std::move(future_), std::move(error));
}

}  // namespace sluice::detail
