#include "device/watcher.hpp"

#include <utility>

#include "core/backoff.hpp"
#include "core/this_thread.hpp"
#include "core/thread.hpp"

namespace sluice::detail {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds tick_length{1};

bool needs_watching(const Stream& stream) noexcept {
  return stream.watch.finished < stream.watch.wanted || stream.work.has_work_up_to(stream.timeline.passed());
}

bool lacks_sleeper(const Stream& stream) noexcept {
  return !stream.watch.has_sleeper && needs_watching(stream);
}

// A lane records no event until it stops. If a slow producer holds it up, what its earlier ones have queued
// should still give back its memory.
void follow_if_stalled(Stream& stream) noexcept {
  constexpr unsigned patience_in_ticks = 50;
  Stream::Watch& watch = stream.watch;
  const std::uint64_t end = stream.timeline.end();
  watch.ticks_stalled = std::exchange(watch.end_at_last_tick, end) == end ? watch.ticks_stalled + 1 : 0;
  if (watch.ticks_stalled >= patience_in_ticks && !stream.claim.open())
    raise_to(watch.wanted, stream.work.newest());
}

}  // namespace

Watcher::Watcher(Waiting waiting, std::size_t max_sleepers, std::function<void()> on_progress)
    : waiting_{waiting},
      max_sleepers_{waiting == Waiting::sleeping ? max_sleepers : 0},
      on_progress_{std::move(on_progress)} {
  sleepers_.reserve(max_sleepers_);
  patrol_ = start_thread("sluice-watcher", [this] { run_patrol(); });
}

void Watcher::follow(Point point) noexcept {
  raise_to(point.stream->watch.wanted, point.position);
  list(*point.stream);
}

void Watcher::list(Stream& stream) noexcept {
  if (stream.watch.listed) return;
  const std::scoped_lock lock{mutex_};
  if (stream.watch.listed.exchange(true)) return;
  stream.watch.next_listed = std::exchange(listed_, &stream);
  wake_patrol();
}

void Watcher::hurry(Stream& stream) noexcept {
  if (!lacks_sleeper(stream) || !process_running()) return;
  Lock lock{mutex_};
  if (stream.watch.has_sleeper || stopping_) return;
  const bool assigned = assign_sleeper(stream);
  if (!assigned && std::exchange(hurried_, true)) return;
  lock.unlock();
  (assigned ? sleeper_wake_ : patrol_wake_).notify_one();
}

void Watcher::line_up(Stream& stream) noexcept {
  if (waiting_ == Waiting::polling) return hurry(stream);
  if (!lacks_sleeper(stream) || !process_running()) return;
  const std::scoped_lock lock{mutex_};
  if (std::exchange(stream.watch.in_line, true)) return;
  (first_in_line_ == nullptr ? first_in_line_ : last_in_line_->watch.next_in_line) = &stream;
  last_in_line_ = &stream;
}

void Watcher::hurry_line() noexcept {
  Lock lock{mutex_};
  Stream* const first = next_in_line();
  lock.unlock();
  if (first != nullptr) hurry(*first);
}

// Takes streams out of the line until one needs a sleeper.
Stream* Watcher::next_in_line() noexcept {
  while (Stream* const stream = first_in_line_) {
    first_in_line_ = std::exchange(stream->watch.next_in_line, nullptr);
    stream->watch.in_line = false;
    if (lacks_sleeper(*stream)) return stream;
  }
  return nullptr;
}

void Watcher::poll(Stream& stream) noexcept {
  stream.events.poll(stream.watch.wanted);
  finish_passed(stream);
}

void Watcher::finish_passed(Stream& stream) noexcept {
  Stream::Watch& watch = stream.watch;
  if (watch.requests++ > 0) return;
  const Retiring retiring;
  for (unsigned served = 1; served > 0; served = watch.requests -= served) {
    const std::uint64_t passed = stream.timeline.passed();
    if (!process_running() || (passed == watch.finished && !stream.work.has_work_up_to(passed))) continue;
    const bool events_returned = stream.events.return_passed(watch.shown_ended);
    // The streams that this one waited for come first, and need no CUDA call or thread of their own.
    for (const Point point : watch.shown_ended) point.stream->timeline.pass(point.position);
    while (!watch.shown_ended.empty()) finish_passed(*watch.shown_ended.pop().stream);
    stream.work.finish_up_to(passed);
    on_progress_();
    if (events_returned) watch.finished = passed;
  }
}

// If it returns false, the patrol polls the stream instead.
bool Watcher::assign_sleeper(Stream& stream) noexcept {
  if (spare_sleepers_ > 0) {
    --spare_sleepers_;
  } else if (sleepers_.size() == max_sleepers_ || caught([this] {
               sleepers_.push_back(start_thread("sluice-sleeper", [this] { run_sleeper(); }));
             })) {
    return false;
  }
  stream.watch.has_sleeper = true;
  stream.watch.next_queued = std::exchange(queued_, &stream);
  return true;
}

void Watcher::wake_patrol() noexcept {
  if (std::exchange(patrol_parked_, false)) patrol_wake_.notify_one();
}

bool Watcher::all_have_sleepers() const noexcept {
  for (const Stream* stream = listed_; stream != nullptr; stream = stream->watch.next_listed) {
    if (!stream->watch.has_sleeper) return false;
  }
  return true;
}

void Watcher::run_patrol() noexcept {
  Lock lock{mutex_};
  Backoff backoff;
  auto next_tick = Clock::now();
  while (!stopping_ && process_running()) {
    if (all_have_sleepers()) {
      patrol_parked_ = true;
      patrol_wake_.wait(lock, [this] { return !patrol_parked_ || stopping_; });
      next_tick = Clock::now() + tick_length;
    }
    const auto now = Clock::now();
    const bool tick = now >= next_tick;
    if (tick) next_tick = now + tick_length;
    const bool hurried = std::exchange(hurried_, false);
    if (patrol_once(lock, tick) || hurried) backoff = {};
    if (tick) unlist_quiet_streams();
    const Clock::duration pause = waiting_ == Waiting::polling ? backoff.next() : next_tick - now;
    if (pause == Clock::duration::zero()) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else {
      patrol_wake_.wait_until(lock, now + pause, [this] { return hurried_ || stopping_; });
    }
  }
}

// Returns whether it finished any work.
bool Watcher::patrol_once(Lock& lock, bool tick) noexcept {
  bool progress = false;
  for (Stream* stream = listed_; stream != nullptr; stream = stream->watch.next_listed) {
    if (tick) follow_if_stalled(*stream);
    if (!lacks_sleeper(*stream)) continue;
    const std::uint64_t finished = stream->watch.finished;
    if (waiting_ == Waiting::sleeping) {
      // A stream that another thread keeps up with needs nobody.
      if (!tick || stream->watch.finished_at_last_tick != finished) continue;
      if (assign_sleeper(*stream)) {
        sleeper_wake_.notify_one();
        continue;
      }
    }
    lock.unlock();  // Other threads only add to the front of the list.
    poll(*stream);
    lock.lock();
    progress = progress || stream->watch.finished != finished;
  }
  return progress;
}

// A stream stays for one quiet tick, so that steady work does not wake the patrol again and again.
void Watcher::unlist_quiet_streams() noexcept {
  for (Stream** link = &listed_; *link != nullptr;) {
    Stream::Watch& watch = (*link)->watch;
    const std::uint64_t finished = watch.finished;
    if (std::exchange(watch.finished_at_last_tick, finished) == finished) {
      // In this order, `follow` either finds the flag cleared or has its work noticed here.
      watch.listed = false;
      if (!needs_watching(**link) && (*link)->work.newest() <= finished) {
        *link = watch.next_listed;
        continue;
      }
      watch.listed = true;
    }
    link = &watch.next_listed;
  }
}

void Watcher::run_sleeper() noexcept {
  Lock lock{mutex_};
  while (process_running()) {
    sleeper_wake_.wait(lock, [this] { return queued_ != nullptr || stopping_; });
    if (queued_ == nullptr) return;
    for (Stream* stream = std::exchange(queued_, queued_->watch.next_queued); stream != nullptr;
         stream = next_in_line()) {
      sleep_on(*stream, lock);
    }
    ++spare_sleepers_;
  }
}

void Watcher::sleep_on(Stream& stream, Lock& lock) noexcept {
  do {
    stream.watch.has_sleeper = true;
    lock.unlock();
    for (Backoff backoff; needs_watching(stream) && process_running();) {
      const std::uint64_t finished = stream.watch.finished;
      finish_passed(stream);
      stream.events.sleep(stream.watch.wanted);
      finish_passed(stream);
      if (stream.watch.finished != finished) {
        backoff = {};
      } else {
        backoff.pause();
      }
    }
    lock.lock();
    // Whoever hurried the stream before this saw that it had a sleeper, and woke nobody.
    stream.watch.has_sleeper = false;
  } while (needs_watching(stream) && process_running());
  if (listed_ != nullptr) wake_patrol();
}

void Watcher::stop() noexcept {
  {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(stopping_, true)) return;
  }
  patrol_wake_.notify_all();
  sleeper_wake_.notify_all();
  finish_thread(patrol_);
  for (std::thread& sleeper : sleepers_) finish_thread(sleeper);
}

}  // namespace sluice::detail
