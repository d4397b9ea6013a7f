#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace sluice::detail {

/// The pauses between two looks at something that cannot wake us: none at first, then ever longer ones.
class Backoff {
 public:
  std::chrono::microseconds next() noexcept {
    constexpr int eager_looks = 64;
    constexpr std::chrono::microseconds longest{1000};
    if (looks_ < eager_looks) {
      ++looks_;
    } else {
      pause_ = std::min(longest, pause_ + (pause_ / 8) + std::chrono::microseconds{4});
    }
    return pause_;
  }

  void pause() noexcept {
    if (next().count() == 0) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(pause_);
    }
  }

 private:
  int looks_ = 0;
  std::chrono::microseconds pause_{0};
};

}  // namespace sluice::detail
