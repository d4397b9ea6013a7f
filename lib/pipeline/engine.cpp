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
      wiring_{wire(graph_.spec())},
      ticket_format_{graph_.spec(), wiring_},
      capacity_{checked_capacity(options)},
      on_error_{options.on_error} {
  const Core::Entry entry{core()};
  for (const auto& node : graph_.spec().nodes) add_stage(*node, options.lanes);
  const std::vector<int>& devices = runtime.devices();
  for (std::size_t i = 0; i < options.lanes; ++i) {
    lanes_.push_back(
        std::make_unique<Lane>(*this, i, devices.empty() ? Origin::no_device : devices[i % devices.size()]));
    free_lanes_.push_back(lanes_.back().get());
  }
}

void Engine::add_stage(Node& node, std::size_t lanes) {
  Stage& stage = stages_.emplace_back();
  stage.node = &node;
  stage.account = &core().services().ledger.open(node.name);
  if (node.kind == ProducerKind::serial) stage.turnstile = std::make_unique<Turnstile>(lanes);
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
        core().devices().streams(device).acquire(node.options.priority.value_or(Priority::normal))};
  }
}

bool Engine::admit(bool wait) {
  core().health().require_usable();
  Lock lock{mutex_};
  if (admitted_ == capacity_) {
    if (!wait) return false;
    if (Lane::running_engine() == this) {
      raise(ErrorKind::invalid_use, "a producer cannot wait for room in its own pipeline: use try_submit");
    }
    lock.unlock();
    const BlockingWait blocking{Awaited::pipeline};
    lock.lock();
    has_room_.wait(lock, [this] { return admitted_ < capacity_; });
  }
  if (core().closing() || !core().health().usable()) {
    has_room_.notify_all();  // The place that this thread was woken for stays free.
    core().health().require_usable();
    raise(ErrorKind::closed, "the runtime is closed");
  }
  if (unfinished_ == 0) {
    entry_.emplace(core());
    self_ = shared_from_this();
  }
  ++admitted_;
  ++unfinished_;
  return true;
}

Ref<Ticket> Engine::submit(void* input, bool wait) {
  if (!admit(wait)) return {};
  Ref<Ticket> ticket;
  const std::exception_ptr error = caught([&] { ticket = ticket_format_.make(input, core().cells()); });
  Lock lock{mutex_};
  if (!error) ticket->index = next_frame_++;
  if (error || stopped_by_) {
    free_places(1, lock);
    if (ticket) refuse(*ticket);
    count_finished(1);
    if (error) std::rethrow_exception(error);
  } else if (free_lanes_.empty()) {
    (backlog_ ? backlog_end_->next : backlog_) = ticket;
    backlog_end_ = ticket.get();
  } else {
    // The lane that has rested longest, so that frames spread over the devices even one at a time.
    Lane& lane = *free_lanes_.front();
    free_lanes_.erase(free_lanes_.begin());
    const std::uint64_t turn = next_turn_++;
    lock.unlock();
    lane.start(ticket, turn);
  }
  return ticket;
}

[[gnu::flatten]] void Engine::free_places(std::size_t count, Lock& lock) noexcept {
  admitted_ -= count;
  lock.unlock();
  if (count == 1) {
    has_room_.notify_one();
  } else {
    has_room_.notify_all();
  }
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

void Engine::fail_early(Ticket& ticket, Failure failure) noexcept {
  const Retiring retiring;
  if (!is_cancellation(failure.error)) stop(ticket.index);
  ticket.fail(std::move(failure));
}

void Engine::end_frame(Lane& lane, Ref<Ticket> ticket, std::exception_ptr error) noexcept {
  const bool unresolved = ticket->state() == Status::State::pending;
  if (unresolved && error) stop(ticket->index);
  Lock lock{mutex_};
  Ref<Ticket> next = std::move(backlog_);
  const std::uint64_t turn = next_turn_;
  if (next) {
    backlog_ = std::move(next->next);
    ++next_turn_;
  } else {
    free_lanes_.push_back(&lane);
  }
  free_places(1, lock);
  {
    // The value is let go of first, so that whoever sees the outcome and drops the future frees it.
    Ticket& ended = *ticket;
    const Retiring retiring;
    const Status keep{ended};
    if (unresolved && !error) ended.publish({});
    ticket = {};
    if (unresolved && error) ended.fail({std::move(error), {}});
    if (ended.state() == Status::State::pending) ended.succeed();
  }
  if (next) lane.start(std::move(next), turn);
  count_finished(1);
}

void Engine::stop(std::uint64_t failed_frame) noexcept {
  if (!stops_on_error() || core().health().faulted()) return;
  Lock lock{mutex_};
  if (!stopped_by_) stopped_by_ = failed_frame;
  cancel_backlog(lock);
}

void Engine::cancel() {
  require_cuda_allowed();
  Lock lock{mutex_};
  cancelled_below_ = next_frame_;
  ++cancellations_;
  cancel_backlog(lock);
}

void Engine::cancel_backlog(Lock& lock) noexcept {
  Ref<Ticket> ticket = std::move(backlog_);
  std::size_t count = 0;
  for (const Ticket* each = ticket.get(); each != nullptr; each = each->next.get()) ++count;
  free_places(count, lock);
  for (; ticket; ticket = std::move(ticket->next)) refuse(*ticket);
  if (count > 0) count_finished(count);
}

void Engine::refuse(Ticket& ticket) noexcept {
  Lock lock{mutex_};
  const std::optional<std::uint64_t> stopped_by = stopped_by_;
  lock.unlock();
  const Retiring retiring;
  ticket_format_.destroy_input(ticket);
  ticket.fail({caught([&] {
                 raise(ErrorKind::cancelled, "frame {} was cancelled{}", ticket.index,
                       stopped_by
                           ? fmt::format(", because frame {} failed and stopped the pipeline", *stopped_by)
                           : "");
               }),
               {}});
}

void Engine::drain() {
  if (Lane::running_engine() == this)
    raise(ErrorKind::invalid_use, "a producer cannot drain its own pipeline");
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
  stages_.clear();
  const Graph gone = std::move(graph_);
}

void Engine::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  stats.push_back({.name = "lanes",
                   .hits = next_turn_,
                   .in_use = lanes_.size() - free_lanes_.size(),
                   .idle = free_lanes_.size()});
}

void Engine::trim() {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  for (Lane* lane : free_lanes_) lane->return_events();
}

}  // namespace sluice::detail
