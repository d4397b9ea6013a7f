#pragma once

#include <atomic>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::jit {

/// A mutex that sleeps like std::mutex, but is inline until it is contended. The C library's alone would be a
/// third of a cache hit.
class LightMutex {
 public:
  void lock() noexcept {
    if (int expected = unlocked; !state_.compare_exchange_strong(expected, locked, std::memory_order_acquire))
      wait();
  }

  void unlock() noexcept {
    if (state_.exchange(unlocked, std::memory_order_release) == awaited) [[unlikely]]
      wake();
  }

 private:
  static constexpr int unlocked = 0;
  static constexpr int locked = 1;
  static constexpr int awaited = 2;

  // A thread that has slept cannot know whether others still do, so it takes the lock as `awaited`.
  [[gnu::noinline]] void wait() noexcept {
    while (state_.exchange(awaited, std::memory_order_acquire) != unlocked)
      futex(FUTEX_WAIT_PRIVATE, awaited);
  }

  [[gnu::noinline]] void wake() noexcept { futex(FUTEX_WAKE_PRIVATE, 1); }

  void futex(int operation, int value) noexcept { syscall(SYS_futex, &state_, operation, value, nullptr); }

  std::atomic<int> state_{unlocked};
};

}  // namespace sluice::jit
