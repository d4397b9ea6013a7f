#include "pipeline/engine.hpp"

#include <algorithm>
#include <utility>

#include "core/blocking.hpp"

namespace sluice::detail {
namespace {

std::size_t checked_capacity(const PipelineOptions& options) {
  constexpr std::size_t most_lanes = 4096;
  if (options.lanes < 1 || options.lanes > most_lanes) {
    raise(ErrorKind::invalid_argument, "a pipeline needs 1 to {} lanes, not {}", most_lanes, options.lanes);
  }
  return options.lanes + std::min(options.backlog, ~std::size_t{0} - options.lanes);
}

}  // namespace

Engine::Engine(Runtime& runtime, Graph graph, const PipelineOptions& options)
    : runtime_{runtime},
      executor_{options.executor ? options.executor : runtime.executor()},
      graph_{std::move(graph)},
      wiring_{wire(graph_.spec(passkey))},
      frame_format_{graph_.spec(passkey), wiring_},
      capacity_{checked_capacity(options)},
      on_error_{options.on_error},
      outputs_may_hold_memory_{
          std::ranges::any_of(graph_.spec(passkey).outputs,
                              [](const OutputSpec& output) { return output.port.type->may_hold_memory(); })} {
  const RuntimeState::Entry entry{state()};
  if (state().checks() != nullptr) report_unmade_inputs(graph_.spec(passkey), wiring_);
  for (const auto& node : graph_.spec(passkey).nodes) add_stage(*node, options.lanes);
  stretches_ = Stretches::find(graph_.spec(passkey), wiring_, options.lanes, state().why_no_replay());
  if (stretches_) {
    state().attach(stretches_);
    state().memory().expendables().add_owner(stretches_);
  }
  add_lanes(options);
}

void Engine::add_lanes(const PipelineOptions& options) {
  MemoryManager& memory = state().memory();
  std::vector<int> devices = runtime_.devices();
  if (devices.empty()) devices.push_back(Origin::no_device);
  if (options.fetch && devices.size() > 1)
    fetching_devices_ = static_cast<std::size_t>(std::ranges::max(devices)) + 1;
  // The lanes of one device draw on the same pools, so they share what is known of a frame's needs.
  std::vector<std::shared_ptr<FrameNeeds>> needs;
  for (const int device : devices) {
    FrameNeeds& of_device = *needs.emplace_back(std::make_shared<FrameNeeds>(memory.pools().size()));
    if (!options.frame_bytes || device == Origin::no_device) continue;
    MemoryPool& pool = memory.pool_of(device);
    pool.source().measure();
    of_device.peak[pool.index()] = *options.frame_bytes;
    of_device.known = true;
  }
  for (std::size_t i = 0; i < options.lanes; ++i) {
    lanes_.push_back(
        std::make_unique<Lane>(*this, i, devices[i % devices.size()], needs[i % devices.size()]));
    free_lanes_.push_back(lanes_.back().get());
  }
}

void Engine::add_stage(Node& node, std::size_t lanes) {
  Stage& stage = stages_.emplace_back();
  stage.node = &node;
  stage.outlet = outlet_of(node);
  stage.account = &state().ledger().open(node.name);
  if (node.kind == ProducerKind::serial) stage.turnstile = std::make_unique<Turnstile>(lanes);
  for (const PortSpec& port : node.ports) {
    stage.delay_lines.push_back(port.back > 0 ? std::make_shared<DelayLine>(port.back, lanes) : nullptr);
    if (port.back > 0) state().attach(stage.delay_lines.back());
  }
  const std::vector<int>& devices = runtime_.devices();
  const std::optional<int> wanted = node.options.device;
  if (wanted && std::ranges::count(devices, *wanted) == 0) {
    raise(devices.empty() ? ErrorKind::no_device : ErrorKind::wrong_device,
          "'{}' asks for device {}, which is not one of the runtime's", node.name, *wanted);
  }
  if (!node.options.fixed_stream) return;
  for (const int device : wanted ? std::vector{*wanted} : devices) {
    const auto index = static_cast<std::size_t>(device);
    stage.fixed_streams.resize(std::max(stage.fixed_streams.size(), index + 1));
    stage.fixed_streams[index] = StreamLease{
        passkey, state().devices().streams(device).acquire(node.options.priority.value_or(Priority::normal))};
  }
}

bool Engine::admit(bool wait) {
  state().health().require_usable();
  Lock lock{mutex_};
  if (admitted_ == capacity_) {
    if (!wait) return false;
    if (Lane::running_engine() == this) {
      raise(ErrorKind::invalid_use, "a producer cannot wait for room in its own pipeline: use try_submit");
    }
    while (admitted_ == capacity_) {
      blocking_wait(has_room_, lock, [this] { return admitted_ < capacity_; }, Awaited::pipeline);
    }
  }
  if (!state().admits_work()) {
    has_room_.notify_all();  // The place that this thread was woken for stays free.
    state().health().require_usable();
    raise(ErrorKind::closed, "the runtime is closed");
  }
  count_unfinished();
  ++admitted_;
  return true;
}

// The caller holds the lock.
void Engine::count_unfinished() {
  if (unfinished_ == 0) {
    entry_.emplace(state());
    self_ = shared_from_this();
  }
  ++unfinished_;
}

Ref<FrameFuture> Engine::submit(void* input, bool wait, std::size_t flush_round) {
  if (joints_) joints_->refuse_if_reader();
  if (joints_ && flush_round == 0 && !joints_->await_room(wait)) return {};
  return add_frame(input, wait, flush_round, {});
}

Ref<FrameFuture> Engine::add_frame(void* input, bool wait, std::size_t flush_round, Gap gap) {
  if (!admit(wait)) return {};
  Ref<FrameFuture> future;
  const std::exception_ptr error = caught([&] { future = frame_format_.make(input, state().futures()); });
  Lock lock{mutex_};
  if (!error) {
    future->index = std::exchange(next_frame_, next_frame_ + gap.length);
    future->position = std::exchange(next_position_, next_position_ + (flush_round == 0 ? gap.length : 0));
    future->gap = std::move(gap);
    future->flush_round = flush_round;
    future->series = flush_round == wiring_.flush_frames ? series_++ : series_;
  }
  if (error || stopped_by_) {
    free_places(1, lock);
    if (future) refuse(*future);
    finish_frames(1);
    if (error) std::rethrow_exception(error);
  } else {
    (backlog_ ? backlog_end_->next : backlog_) = future;
    backlog_end_ = future.get();
    start_frames(lock);
  }
  return future;
}

// It starts at least one frame if none is running, since only a frame that ends brings it back here.
void Engine::start_frames(Lock& lock) noexcept {
  MemoryManager& memory = state().memory();
  while (backlog_ && !free_lanes_.empty()) {
    // The lane that has rested longest goes first, so that frames spread over the devices even one at a time.
    Lane& lane = *free_lanes_.front();
    if (!memory.users().admit(lane.memory_user(), memory.pools(), free_lanes_.size() == lanes_.size())) break;
    free_lanes_.erase(free_lanes_.begin());
    Ref<FrameFuture> future = std::move(backlog_);
    backlog_ = std::move(future->next);
    const std::uint64_t turn = next_turn_++;
    const bool was_last = !backlog_ || free_lanes_.empty();
    lock.unlock();
    lane.start(std::move(future), turn);
    if (was_last) return;
    lock.lock();
  }
  lock.unlock();
}

void Engine::free_places(std::size_t count, Lock& lock) noexcept {
  admitted_ -= count;
  lock.unlock();
  if (count == 1) {
    has_room_.notify_one();
  } else {
    has_room_.notify_all();
  }
}

void Engine::finish_frames(std::size_t count) noexcept {
  if (joints_) joints_->frames_finished();
  count_finished(count);
}

void Engine::count_finished(std::size_t count) noexcept {
  std::shared_ptr<Engine> self;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  unfinished_ -= count;
  if (unfinished_ > 0) return;
  entry_.reset();
  self = std::move(self_);
  drained_.notify_all();
}

void Engine::fail_early(FrameFuture& future, Failure failure) noexcept {
  const Retiring retiring;
  if (!is_cancellation(failure.error)) stop(future.index);
  future.outcome.fail(std::move(failure));
}

void Engine::end_frame(Lane& lane, Ref<FrameFuture> future, std::exception_ptr error) noexcept {
  const bool unresolved = future->outcome.pending();
  if (unresolved && error) stop(future->index);
  // An allocation that waits for the outputs' memory must see it coming until they have been dropped.
  std::atomic<std::size_t>& values_kept = state().devices().values_kept_by_work;
  if (outputs_may_hold_memory_) ++values_kept;
  if (process_running()) state().memory().users().remove(lane.memory_user());
  Lock lock{mutex_};
  free_lanes_.push_back(&lane);
  free_places(1, lock);
  {
    // The value is let go of first, so that whoever sees the outcome and drops the future frees it.
    FrameFuture& ended = *future;
    const Retiring retiring;
    const Status keep{passkey, ended};
    if (unresolved && !error) ended.published = true;
    future = {};
    if (outputs_may_hold_memory_) --values_kept;
    if (unresolved && error) ended.outcome.fail({std::move(error), {}});
    if (ended.outcome.pending()) ended.outcome.succeed();
  }
  lock.lock();
  start_frames(lock);
  finish_frames(1);
}

void Engine::stop(std::uint64_t failed_frame) noexcept {
  if (!stops_on_error() || state().health().faulted()) return;
  Lock lock{mutex_};
  if (!stopped_by_) stopped_by_ = failed_frame;
  cancel_backlog(lock);
}

void Engine::cancel() {
  require_cuda_allowed();
  if (joints_) joints_->cancel_waiting_items();
  Lock lock{mutex_};
  cancelled_below_ = next_frame_;
  ++cancellations_;
  cancel_backlog(lock);
  if (joints_) joints_->cancel_readers();
}

void Engine::cancel_backlog(Lock& lock) noexcept {
  Ref<FrameFuture> future = std::move(backlog_);
  std::size_t count = 0;
  for (const FrameFuture* each = future.get(); each != nullptr; each = each->next.get()) ++count;
  free_places(count, lock);
  for (; future; future = std::move(future->next)) refuse(*future);
  if (count > 0) finish_frames(count);
}

void Engine::refuse(FrameFuture& future) noexcept {
  Lock lock{mutex_};
  const std::optional<std::uint64_t> stopped_by = stopped_by_;
  lock.unlock();
  const Retiring retiring;
  frame_format_.destroy_input(future);
  future.drop_parameters();
  future.outcome.fail(
      {caught([&] {
         raise(ErrorKind::cancelled, "frame {} was cancelled{}", future.index,
               stopped_by ? fmt::format(", because frame {} failed and stopped the pipeline", *stopped_by)
                          : "");
       }),
       {}});
}

void Engine::drain() {
  if (Lane::running_engine() == this)
    raise(ErrorKind::invalid_use, "a producer cannot drain its own pipeline");
  if (joints_) joints_->await_waiting_items();
  const BlockingWait blocking{Awaited::pipeline};
  Lock lock{mutex_};
  drained_.wait(lock, [this] { return unfinished_ == 0; });
}

void Engine::dismantle() noexcept {
  {
    const std::scoped_lock lock{mutex_};
    free_lanes_.clear();
  }
  for (auto& lane : lanes_) lane.reset();
  stretches_.reset();
  stages_.clear();
  const Graph gone = std::move(graph_);
}

std::vector<ReplayStats> Engine::replay_stats() const {
  require_cuda_allowed();
  std::vector<ReplayStats> stats;
  const std::scoped_lock lock{mutex_};
  if (!stretches_) return stats;
  for (const StretchPlan& plan : stretches_->plans) stats.push_back(plan.stats(next_turn_));
  return stats;
}

void Engine::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  stats.push_back({.name = "lanes",
                   .hits = next_turn_,
                   .in_use = lanes_.size() - free_lanes_.size(),
                   .idle = free_lanes_.size()});
}

}  // namespace sluice::detail
