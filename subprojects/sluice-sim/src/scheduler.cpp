// The scheduler as the program's threads see it. The threads that run the work are in scheduler_threads.cpp.
#include "scheduler.hpp"

#include <algorithm>
#include <utility>

#include <sys/stat.h>

#include "refusal.hpp"

namespace sluice::sim {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t queue_limit = 4096;
// A program may wait for its kernel on a mapped flag, which works on a GPU in practice.
constexpr auto quiet_period = 1s;
constexpr auto exit_patience = 5s;

std::size_t threads_in_process() {
  struct stat folder{};
  return stat("/proc/self/task", &folder) == 0 && folder.st_nlink > 2 ? folder.st_nlink - 2 : SIZE_MAX;
}

}  // namespace

Scheduler::Scheduler(std::mutex& mutex, const Options& options, Trouble trouble)
    : mutex_{mutex},
      options_{options},
      trouble_{std::move(trouble)},
      program_choices_{options.seed},
      device_choices_{~options.seed},
      pending_limit_{queue_limit} {}

void Scheduler::add(const std::shared_ptr<Stream>& stream, Operation operation) {
  start_threads();
  const auto serial = static_cast<std::int64_t>(operation.label.serial);
  operation.rank = options_.schedule == Schedule::lazy ? -serial : serial - INT64_MAX;
  const bool callback = operation.kind == Operation::Kind::callback;
  if (stream->queue.empty()) busy_.push_back(stream);
  stream->queue.push_back(std::move(operation));
  if (pending_++ == 0) pending_limit_ = queue_limit;

  const Point point{stream, stream->queued};
  if (options_.schedule == Schedule::eager ||
      (options_.schedule == Schedule::random && program_choices_() % 3 == 0)) {
    want(point);
    return;
  }
  if (callback) request(point);
  if (std::exchange(quiet_at_, steady_clock::now() + quiet_period) == Time::max()) device_wake_.notify_one();
}

void Scheduler::want(const Point& point) {
  if (point.stream->wanted >= point.count) return;
  point.stream->wanted = point.count;
  stalled_ = false;
  device_wake_.notify_one();
}

void Scheduler::want_all() {
  for (const auto& stream : busy_) want({stream, stream->queued});
}

// The grace period lets the other threads queue their work before the host learns that this has ended, which
// would order theirs after it and hide a missing wait.
void Scheduler::request(const Point& point) {
  if (point.reached() || std::max(point.stream->requested, point.stream->wanted) >= point.count) return;
  point.stream->requested = point.count;
  if (requests_.empty()) device_wake_.notify_one();
  requests_.push_back({point, steady_clock::now() + options_.grace});
}

void Scheduler::wait(const Point& point) {
  if (point.reached()) return;
  request(point);
  const std::size_t own_threads = 2;
  if (!requests_.empty() && threads_in_process() <= waiters_.size() + 1 + own_threads) {
    for (const Request& request : std::exchange(requests_, {})) want(request.point);
  }
  // A wait often follows the release of a spinning kernel.
  if (poll_at_ != Time::max()) {
    poll_at_ = steady_clock::now();
    device_wake_.notify_one();
  }
  const cudaError_t error = block([&] { return point.reached(); });
  require(error == cudaSuccess, error);
}

void Scheduler::wait_with_driver_lock(const std::vector<Point>& points) {
  for (const Point& point : points) request(point);
  ++driver_locks_;
  const cudaError_t error = block([&] { return std::ranges::all_of(points, &Point::reached); });
  --driver_locks_;
  wake_waiters();
  require(error == cudaSuccess, error);
}

void Scheduler::pass_driver_lock() {
  if (driver_locks_ != 0) block([&] { return driver_locks_ == 0; });
}

void Scheduler::drain() {
  want_all();
  block([&] { return stalled_ || pending_ == 0; });
}

void Scheduler::throttle() {
  if (pending_ < pending_limit_) return;
  want_all();
  block([&] { return stalled_ || pending_ < queue_limit / 2; });
  pending_limit_ = std::max(queue_limit, 2 * pending_);
}

void Scheduler::drop_all(cudaError_t error) {
  for (const auto& stream : busy_) {
    for (Operation& operation : stream->queue) {
      if (operation.dropped == cudaSuccess) operation.dropped = error;
    }
    stream->spinning = false;
  }
  want_all();
  for (Waiter* waiter : waiters_) {
    if (!waiter->satisfied()) waiter->error = error;
    waiter->wake.notify_one();
  }
  device_wake_.notify_one();
}

void Scheduler::wait_for_slice() {
  block([&] { return !in_slice_; });
}

void Scheduler::finish() {
  exiting_ = true;
  want_all();
  poll_at_ = steady_clock::now();
  stalled_ = pending_ == 0;
  device_wake_.notify_one();
  block([&] { return stalled_; }, steady_clock::now() + exit_patience);

  stopped_ = true;
  drop_all(cudaErrorCudartUnloading);
  callback_wake_.notify_one();
  if (!device_thread_.joinable()) return;
  // A callback that is still running may never end, or may be this very thread.
  const bool in_callback = std::ranges::any_of(busy_, [](const auto& stream) { return stream->in_callback; });
  const Unlocked unlocked{mutex_};
  device_thread_.join();
  if (!in_callback) callback_thread_.join();
}

cudaError_t Scheduler::block(std::function<bool()> satisfied, Time deadline) {
  Waiter waiter{std::move(satisfied)};
  waiters_.push_back(&waiter);
  std::unique_lock lock{mutex_, std::adopt_lock};
  waiter.wake.wait_until(lock, deadline, [&] { return waiter.error != cudaSuccess || waiter.satisfied(); });
  lock.release();
  std::erase(waiters_, &waiter);
  return waiter.error;
}

void Scheduler::wake_waiters() {
  for (Waiter* waiter : waiters_) {
    if (waiter->satisfied()) waiter->wake.notify_one();
  }
}

}  // namespace sluice::sim
