#pragma once

#include <atomic>

namespace sluice::fft {

/// A mutex that costs a few instructions when nobody else wants it; std::mutex would be a quarter of a warm
/// lease. A thread that finds it taken sleeps.
class BriefMutex {
 public:
  void lock() noexcept {
    int expected = open;
    if (state_.compare_exchange_strong(expected, taken, std::memory_order_acquire)) return;
    wait_and_lock();
  }

  void unlock() noexcept {
    // The next owner may already have destroyed it, but waking uses only its address.
    if (state_.exchange(open, std::memory_order_release) == wanted) state_.notify_one();
  }

 private:
  static constexpr int open = 0;
  static constexpr int taken = 1;
  static constexpr int wanted = 2;

  [[gnu::noinline]] void wait_and_lock() noexcept {
    while (state_.exchange(wanted, std::memory_order_acquire) != open)
      state_.wait(wanted, std::memory_order_relaxed);
  }

  std::atomic<int> state_{open};
};

}  // namespace sluice::fft
