#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/deadline.hpp"

namespace sluice::detail {

/// Sleeps if `word` is still `expected`, and may wake for no reason. False once the deadline has passed.
inline bool futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                       Deadline deadline = never) noexcept {
  if (deadline == never) {
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, nullptr);
    return true;
  }
  // The bitset form takes a moment on the monotonic clock, which is steady_clock's.
  const auto moment =
      std::max<std::int64_t>(0, std::chrono::nanoseconds{deadline.time_since_epoch()}.count());
  const timespec until{moment / std::nano::den, moment % std::nano::den};
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, &until, nullptr,
                 FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

[[gnu::noinline]] inline void futex_wake_one(std::atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
}

inline void futex_wake_all(std::atomic<std::uint32_t>& word) noexcept {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/// For the locks that every scope or frame takes. Uncontended, std::mutex costs about 55 instructions, an
/// eighth of a producer's budget, and two of them are atomic updates; this costs 7, and one is.
class Mutex {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      lock_slowly();
    }
  }

  bool try_lock() noexcept {
    std::uint32_t expected = unlocked;
    return word_.compare_exchange_strong(expected, locked, std::memory_order_acquire);
  }

  [[gnu::always_inline]] void unlock() noexcept {
    if (word_.load(std::memory_order_relaxed) == contended) [[unlikely]] {
      return unlock_and_wake();
    }
    word_.store(unlocked, std::memory_order_release);
  }

 private:
  static constexpr std::uint32_t unlocked = 0;
  static constexpr std::uint32_t locked = 1;
  static constexpr std::uint32_t contended = 2;

  [[gnu::noinline]] void lock_slowly() noexcept {
    // These locks are held for a few instructions, so the holder is usually gone sooner than we could sleep.
    constexpr int looks = 200;
    for (int i = 0; i < looks; ++i) {
      if (word_.load(std::memory_order_relaxed) == unlocked && try_lock()) return;
    }
    // A holder that is interrupted in the middle of `unlock` may miss us, so no sleep is for long.
    constexpr std::chrono::milliseconds nap{1};
    while (word_.exchange(contended, std::memory_order_acquire) != unlocked) {
      futex_wait(word_, contended, std::chrono::steady_clock::now() + nap);
    }
  }

  [[gnu::noinline]] void unlock_and_wake() noexcept {
    word_.store(unlocked, std::memory_order_release);
    futex_wake_one(word_);
  }

  std::atomic<std::uint32_t> word_{unlocked};
};

/// Gives `word` some microseconds to change from `value`, and says whether it did. Two threads that pass
/// frames back and forth then need not wake each other, which costs more than ten producers do.
inline bool changes_soon(const std::atomic<std::uint32_t>& word, std::uint32_t value) noexcept {
  constexpr int looks = 24;
  for (int i = 0; i < looks; ++i) {
    sched_yield();
    if (word.load(std::memory_order_relaxed) != value) return true;
  }
  return false;
}

/// A condition variable for Mutex. Change the state under the lock; notify with or without it.
class Condition {
 public:
  template <class Lock, class Predicate>
  void wait(Lock& lock, Predicate holds, Deadline deadline = never) noexcept {
    for (bool in_time = true; in_time && !holds();) {
      const std::uint32_t seen = notifications_.load();
      lock.unlock();
      if (deadline != never || !changes_soon(notifications_, seen)) {
        ++sleepers_;
        in_time = futex_wait(notifications_, seen, deadline);
        --sleepers_;
      }
      lock.lock();
    }
  }

  void notify_one() noexcept {
    if (announce()) futex_wake_one(notifications_);
  }
  void notify_all() noexcept {
    if (announce()) futex_wake_all(notifications_);
  }

 private:
  bool announce() noexcept {
    ++notifications_;
    return sleepers_.load() > 0;
  }

  std::atomic<std::uint32_t> notifications_{0};
  std::atomic<std::uint32_t> sleepers_{0};
};

}  // namespace sluice::detail
