// The two threads that run queued work.
#include <algorithm>
#include <csignal>
#include <utility>

#include "scheduler.hpp"

namespace sluice::sim {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

// Spinning kernels are polled less and less often, so that a long hold costs next to nothing.
constexpr std::chrono::microseconds shortest_poll = 100us;
constexpr std::chrono::microseconds longest_poll = 5ms;
constexpr std::uint64_t longest_slice = 200'000;

}  // namespace

void Scheduler::start_threads() {
  if (device_thread_.joinable()) return;
  // The program's signals are for its own threads.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigdelset(&blocked, fatal);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  device_thread_ = std::thread{[this] { run_device(); }};
  callback_thread_ = std::thread{[this] { run_callbacks(); }};
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

std::uint64_t Scheduler::slice_budget() {
  return options_.schedule == Schedule::random ? longest_slice >> (device_choices_() % 8) : longest_slice;
}

void Scheduler::run_device() {
  std::unique_lock lock{mutex_};
  while (!stopped_) {
    keep_time(steady_clock::now());
    if (const auto stream = pick()) {
      stalled_ = false;
      step(stream);
    } else {
      stalled_ = true;
      wake_waiters();
      device_wake_.wait_until(lock, next_deadline());
    }
  }
}

void Scheduler::keep_time(Time now) {
  while (!requests_.empty() && (requests_.front().due <= now || requests_.front().point.reached())) {
    want(requests_.front().point);
    requests_.pop_front();
  }
  if (quiet_at_ <= now || pending_ == 0) {
    quiet_at_ = Time::max();
    want_all();
  }
  if (poll_at_ <= now) {
    poll_at_ = Time::max();
    poll_period_ = std::min(longest_poll, poll_period_ * 5 / 4);
    for (const auto& stream : busy_) stream->spinning = false;
  }
  const bool wanted =
      std::ranges::any_of(busy_, [](const auto& stream) { return stream->wanted > stream->done; });
  if (!std::exchange(has_wanted_work_, wanted)) last_progress_ = now;
  if (wanted && now >= last_progress_ + options_.timeout) report_no_progress();
}

Time Scheduler::next_deadline() const {
  return std::min({quiet_at_, poll_at_, requests_.empty() ? Time::max() : requests_.front().due,
                   has_wanted_work_ ? last_progress_ + options_.timeout : Time::max()});
}

std::shared_ptr<Stream> Scheduler::pick() {
  const std::shared_ptr<Stream>* best = nullptr;
  std::uint64_t candidates = 0;
  for (bool wants_more = true; wants_more && best == nullptr;) {
    wants_more = false;
    for (const auto& stream : busy_) {
      if (stream->wanted <= stream->done || stream->spinning || stream->in_callback) continue;
      const Operation& next = stream->queue.front();
      if (const Point& awaited = next.after.reached() ? next.behind : next.after; !awaited.reached()) {
        wants_more |= awaited.stream->wanted < awaited.count;
        want(awaited);
      } else if (options_.schedule == Schedule::random
                     ? device_choices_() % ++candidates == 0
                     : best == nullptr || next.rank < (*best)->queue.front().rank) {
        best = &stream;
      }
    }
  }
  return best != nullptr ? *best : nullptr;
}

void Scheduler::step(const std::shared_ptr<Stream>& stream) {
  using Kind = Operation::Kind;
  Operation& operation = stream->queue.front();
  if (operation.kind == Kind::callback && !exiting_) {
    stream->in_callback = true;
    callbacks_.push_back(stream);
    callback_wake_.notify_one();
    return;
  }
  const bool runs = operation.kind == Kind::bookkeeping ||
                    (operation.work && !operation.dropped && (operation.kind == Kind::device || !exiting_));
  Progress progress = Progress::finished;
  in_slice_ = true;
  try {
    if (runs) progress = operation.work(operation);
  } catch (const std::exception& error) {
    trouble_("unsupported", operation.label.describe() + " cannot be simulated: " + error.what(),
             cudaErrorLaunchFailure);
  }
  in_slice_ = false;
  if (progress == Progress::finished || progress == Progress::faulted || operation.dropped) {
    complete(*stream);
    return;
  }
  if (progress == Progress::spinning) {
    if (operation.rank <= 0) poll_period_ = shortest_poll;
    stream->spinning = true;
    poll_at_ = std::min(poll_at_, steady_clock::now() + std::max(poll_period_, shortest_poll));
  }
  // Fresh operations have negative ranks, so an unfinished one goes behind them all.
  operation.rank = ++turns_;
  wake_waiters();
}

void Scheduler::complete(Stream& stream) {
  stream.queue.pop_front();
  ++stream.done;
  --pending_;
  if (stream.queue.empty()) std::erase_if(busy_, [&](const auto& other) { return other.get() == &stream; });
  note_progress();
  wake_waiters();
}

void Scheduler::run_callbacks() {
  std::unique_lock lock{mutex_};
  while (true) {
    callback_wake_.wait(lock, [&] { return stopped_ || !callbacks_.empty(); });
    if (stopped_) return;
    const auto stream = std::move(callbacks_.front());
    callbacks_.pop_front();
    Operation& operation = stream->queue.front();
    if (!exiting_) operation.work(operation);
    stream->in_callback = false;
    complete(*stream);
    stalled_ = false;
    device_wake_.notify_one();
  }
}

void Scheduler::report_no_progress() {
  note_progress();
  std::string stuck;
  for (const auto& stream : busy_) {
    const Operation& next = stream->queue.front();
    if (stream->wanted > stream->done && !next.dropped) stuck += "\n  still at " + next.label.describe();
  }
  if (stuck.empty()) return;
  trouble_("no-progress",
           "nothing has finished or written memory for " + std::to_string(options_.timeout.count()) +
               " s (--timeout changes that)" + stuck,
           cudaErrorLaunchTimeout);
}

}  // namespace sluice::sim
