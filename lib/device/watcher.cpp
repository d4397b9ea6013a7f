#include "device/watcher.hpp"

#include <utility>

#include "core/this_thread.hpp"
#include "core/thread.hpp"
#include "device/backoff.hpp"

namespace sluice::detail {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds tick_length{1};

}  // namespace

Watcher::Watcher(Waiting waiting, std::size_t max_sleepers)
    : waiting_{waiting}, max_sleepers_{waiting == Waiting::sleeping ? max_sleepers : 0} {
  sleepers_.reserve(max_sleepers_);
  patrol_ = start_thread("sluice-watcher", [this] { run_patrol(); });
}

void Watcher::list(Stream& stream) noexcept {
  const std::scoped_lock lock{mutex_};
  stream.watch.next_listed = std::exchange(listed_, &stream);
  wake_patrol();
}

void Watcher::attend(Stream& stream) noexcept {
  if (!process_running()) return;
  Lock lock{mutex_};
  if (stream.watch.attended || stopping_) return;
  const bool assigned = assign_sleeper(stream);
  if (!assigned && std::exchange(hurried_, true)) return;
  lock.unlock();
  (assigned ? sleeper_wake_ : patrol_wake_).notify_one();
}

// If it gives false, the patrol polls the stream instead.
bool Watcher::assign_sleeper(Stream& stream) noexcept {
  if (spare_sleepers_ > 0) {
    --spare_sleepers_;
  } else if (sleepers_.size() == max_sleepers_ || caught([this] {
               sleepers_.push_back(start_thread("sluice-sleeper", [this] { run_sleeper(); }));
             })) {
    return false;
  }
  stream.watch.attended = true;
  stream.watch.next_queued = std::exchange(queued_, &stream);
  return true;
}

void Watcher::wake_patrol() noexcept {
  if (std::exchange(patrol_parked_, false)) patrol_wake_.notify_one();
}

bool Watcher::all_attended() const noexcept {
  for (const Stream* stream = listed_; stream != nullptr; stream = stream->watch.next_listed) {
    if (!stream->watch.attended) return false;
  }
  return true;
}

void Watcher::run_patrol() noexcept {
  Lock lock{mutex_};
  Backoff backoff;
  auto next_tick = Clock::now();
  while (!stopping_ && process_running()) {
    if (all_attended()) {
      patrol_parked_ = true;
      patrol_wake_.wait(lock, [this] { return !patrol_parked_ || stopping_; });
      next_tick = Clock::now() + tick_length;
    }
    const auto now = Clock::now();
    const bool tick = now >= next_tick;
    if (tick) next_tick = now + tick_length;
    const bool hurried = std::exchange(hurried_, false);
    if (patrol_once(lock, tick) || hurried) backoff = {};
    const Clock::duration pause = waiting_ == Waiting::polling ? backoff.next() : next_tick - now;
    if (pause == Clock::duration::zero()) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else {
      patrol_wake_.wait(lock, [this] { return hurried_ || stopping_; }, now + pause);
    }
  }
}

bool Watcher::patrol_once(Lock& lock, bool tick) noexcept {
  bool progress = false;
  for (Stream* stream = listed_; stream != nullptr; stream = stream->watch.next_listed) {
    if (stream->watch.attended || stream->idle()) continue;
    if (waiting_ == Waiting::sleeping) {
      // A stream whose own lane keeps up with it needs nobody.
      if (!tick || std::exchange(stream->watch.seen, stream->passed()) != stream->passed()) continue;
      if (assign_sleeper(*stream)) {
        sleeper_wake_.notify_one();
        continue;
      }
    }
    lock.unlock();  // Others only add to the front of the list.
    progress |= stream->reap(Stream::Effort::poll);
    lock.lock();
  }
  for (Stream** link = &listed_; tick && *link != nullptr;) {
    Stream& stream = **link;
    if (stream.idle() && stream.unlist_if_quiet(std::exchange(stream.watch.seen, stream.passed()))) {
      *link = stream.watch.next_listed;
    } else {
      link = &stream.watch.next_listed;
    }
  }
  return progress;
}

void Watcher::run_sleeper() noexcept {
  Lock lock{mutex_};
  while (process_running()) {
    sleeper_wake_.wait(lock, [this] { return queued_ != nullptr || stopping_; });
    if (queued_ == nullptr) return;
    Stream& stream = *std::exchange(queued_, queued_->watch.next_queued);
    do {
      lock.unlock();
      for (Backoff backoff; !stream.idle() && process_running();) {
        if (stream.reap(Stream::Effort::block)) {
          backoff = {};
        } else {
          backoff.pause();
        }
      }
      lock.lock();
      stream.watch.attended = false;
      // Whoever submitted just now saw the stream attended, and woke nobody.
      if (!stream.idle()) stream.watch.attended = true;
    } while (stream.watch.attended && process_running());
    ++spare_sleepers_;
    if (listed_ != nullptr) wake_patrol();
  }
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
