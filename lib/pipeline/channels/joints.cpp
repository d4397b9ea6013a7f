#include "pipeline/channels/joints.hpp"

#include <algorithm>
#include <utility>

#include "core/backoff.hpp"
#include "core/blocking.hpp"
#include "pipeline/channels/line.hpp"
#include "pipeline/channels/outlet.hpp"
#include "pipeline/channels/sink_queue.hpp"
#include "pipeline/engine.hpp"

namespace sluice::detail {

/// What only a reader has. It is a resource, so that closing the runtime drops the items that are left.
struct Joints::Reading final : Resource {
  void collect(std::vector<PoolStats>& /*stats*/) const override {}
  void trim() override {}
  void close() override { junction->close(); }

  std::shared_ptr<Junction> junction;
  InputBuilder build;
  std::optional<SinkQueue> sink;
  std::size_t flush_frames_left = 0;
};

Joints::Joints(Engine& engine) : engine_{engine} {}

Joints::~Joints() { disconnect(); }

Joints& Joints::of(Engine& engine) {
  if (!engine.joints_) engine.joints_ = std::make_unique<Joints>(engine);
  return *engine.joints_;
}

void Joints::connect_senders(Engine& engine) {
  for (const Stage& stage : engine.stages()) {
    if (stage.outlet == nullptr) continue;
    of(engine).outlets_.push_back(static_cast<const Sender&>(*stage.node->producer).outlet());
    // An allocation that has run out may then wait for a reader to drop its items.
    if (stage.node->ports.front().type->may_hold_memory()) engine.outputs_may_hold_memory_ = true;
  }
  for (std::size_t connected = 0; const Stage& stage : engine.stages()) {
    if (stage.outlet == nullptr) continue;
    if (const std::exception_ptr error = caught([&] { stage.outlet->connect(engine, stage.node->name); })) {
      engine.joints_->outlets_.resize(connected);  // The others are not this pipeline's to end.
      std::rethrow_exception(error);
    }
    ++connected;
  }
}

void Joints::connect_reader(Engine& engine, std::shared_ptr<Junction> junction, InputBuilder build,
                            const Sink& sink) {
  const RuntimeState::Entry entry{engine.state()};
  const auto reading = std::make_shared<Reading>();
  reading->junction = std::move(junction);
  reading->build = std::move(build);
  if (sink) reading->sink.emplace(engine, sink);
  engine.state().attach(reading);

  const std::scoped_lock lock{engine.mutex_};
  if (engine.joints_ && engine.joints_->reading_)
    raise(ErrorKind::invalid_use, "this pipeline already reads a channel");
  if (engine.next_frame_ > 0)
    raise(ErrorKind::invalid_use, "a channel cannot be opened to a pipeline that has already had a frame");
  of(engine).reading_ = reading;
  engine.joints_->junction_ = reading->junction.get();
}

bool Joints::in_use_here() noexcept {
  const Engine* const running = Lane::running_engine();
  return SinkQueue::running_here() || (running != nullptr && running->joints() != nullptr);
}

bool Joints::held_up() const noexcept {
  return std::ranges::any_of(outlets_,
                             [](const auto& outlet) { return outlet->junction().holds_up(outlet->side()); });
}

void Joints::refuse_if_reader() const {
  if (junction() == nullptr) return;
  raise(ErrorKind::invalid_use,
        "this pipeline gets its frames from a channel: submit to its source, or flush that");
}

bool Joints::await_room(bool wait) {
  engine_.state().health().require_usable();
  if (!held_up()) return true;
  if (!wait) return false;
  if (in_use_here()) {
    raise(ErrorKind::invalid_use,
          "a producer or sink of a pipeline with channels cannot wait for room in one: use try_submit");
  }
  // Nothing announces that the line has come to rest, or that the runtime has failed.
  constexpr std::chrono::milliseconds between_looks{50};
  const auto wait_a_little = [&] {
    std::unique_lock lock{mutex_};
    return blocking_wait(
        has_room_, lock, [this] { return !held_up(); }, Awaited::pipeline, deadline_after(between_looks));
  };
  for (Standstill standstill; !wait_a_little();) {
    engine_.state().health().require_usable();
    standstill.refuse_if_too_long(engine_);
  }
  return true;
}

void Joints::room_made() noexcept {
  {
    const std::scoped_lock lock{mutex_};
    has_room_.notify_all();
  }
  feed();
}

void Joints::begin_busy() {
  const std::scoped_lock lock{engine_.mutex_};
  engine_.count_unfinished();
  ++busy_spells_;
}

void Joints::end_busy() noexcept { engine_.count_finished(1); }

std::optional<std::uint64_t> Joints::activity() const noexcept {
  const std::scoped_lock lock{engine_.mutex_};
  return engine_.unfinished_ == 0 ? std::optional{busy_spells_ + engine_.next_frame_} : std::nullopt;
}

bool Joints::has_place() const noexcept {
  if (reading_->sink && reading_->sink->full()) return false;
  const std::scoped_lock lock{engine_.mutex_};
  return engine_.admitted_ < engine_.capacity_;
}

// One thread at a time makes the frames, which keeps them in order. The others leave it a request.
void Joints::feed() noexcept {
  if (junction() == nullptr || !process_running()) return;
  ++this_thread.unfinished;  // This work was accepted before the runtime began to close.
  const bool busy = !caught([this] { begin_busy(); });
  if (!busy) {
    junction()->close();
  } else if (feed_requests_++ == 0) {
    const NoKeeper no_keeper;
    for (unsigned served = 1; served > 0; served = feed_requests_ -= served) {
      const std::exception_ptr error = caught([this] { add_frames(); });
      if (!error) continue;
      if (engine_.state().health().usable()) report(error);
      reading_->flush_frames_left = 0;
      junction()->close();
    }
  }
  --this_thread.unfinished;
  if (busy) end_busy();
}

void Joints::add_frames() {
  const auto add = [this](void* input, std::size_t flush_round, Gap gap) {
    Ref<FrameFuture> frame = engine_.add_frame(input, false, flush_round, std::move(gap));
    if (reading_->sink) reading_->sink->add(std::move(frame));
  };
  std::size_t& flush_left = reading_->flush_frames_left;
  while (has_place()) {
    if (flush_left > 0) {
      add(nullptr, engine_.wiring().flush_frames - --flush_left, {});
      continue;
    }
    std::optional<Junction::Next> next = held_up() ? std::nullopt : junction()->take_next();
    if (!next) return tell_readers();
    if (next->gap.cause) {
      add(nullptr, 0, std::move(next->gap));
    } else if (next->items.empty()) {
      flush_left = engine_.wiring().flush_frames;
      // The pipelines after this one learn of merged flushes from the series that are skipped.
      const std::scoped_lock lock{engine_.mutex_};
      engine_.series_ += next->flushes - 1;
    } else {
      add(reading_->build(next->items), 0, {});
    }
  }
}

void Joints::frames_finished() noexcept {
  if (!process_running()) return;
  tell_readers();
  feed();
}

// A frame that is cancelled before it has a lane never passes the senders. The next frame to pass them shows
// that it is missing, and this is for when none is under way.
void Joints::tell_readers() noexcept {
  if (outlets_.empty()) return;
  const bool exhausted = junction() != nullptr && junction()->exhausted();
  std::unique_lock lock{engine_.mutex_};
  if (engine_.admitted_ > 0) return;
  const Junction::Progress progress{engine_.next_position_, engine_.next_position_, engine_.series_};
  lock.unlock();
  for (const auto& outlet : outlets_) {
    outlet->junction().deliver(outlet->side(), progress, {});
    if (exhausted) outlet->junction().end(outlet->side());
  }
}

void Joints::cancel_waiting_items() noexcept {
  if (junction() != nullptr) junction()->cancel();
}

void Joints::cancel_readers() {
  for (const auto& outlet : outlets_) {
    if (const std::shared_ptr<Engine> reader = outlet->junction().reader()) reader->cancel();
  }
  feed();
}

void Joints::await_waiting_items() {
  if (in_use_here())
    raise(ErrorKind::invalid_use, "a producer or sink of a pipeline with channels cannot drain one");
  if (junction() == nullptr) return;
  const BlockingWait blocking{Awaited::pipeline};
  Standstill standstill;
  for (Backoff backoff; !has_caught_up(engine_) && !standstill.holds(engine_); backoff.pause()) {
    require_cuda_allowed();
  }
}

void Joints::shut() noexcept {
  if (junction() != nullptr) junction()->shut();
}

void Joints::close() {
  if (junction() != nullptr) {
    junction()->close();
    engine_.drain();  // A frame may have been made just before.
  }
  disconnect();
}

void Joints::disconnect() noexcept {
  if (!process_running()) return;
  if (junction() != nullptr) junction()->close();
  for (const auto& outlet : outlets_) outlet->junction().end(outlet->side());
}

}  // namespace sluice::detail
