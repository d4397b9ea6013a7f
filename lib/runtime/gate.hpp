#pragma once

#include <cstddef>
#include <mutex>

#include "core/backoff.hpp"
#include "core/process.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {

/// Counts who is inside a runtime, so that closing it can wait for them.
class Gate {
 public:
  /// Once closing has begun, only those who are inside already may enter again. A frame that is being drained
  /// may still need a scope of its own, or submit to another pipeline.
  [[nodiscard]] bool admits() const noexcept {
    const Stage stage = stage_;
    return stage == Stage::open || (stage == Stage::closing && this_thread.unfinished > 0);
  }

  [[nodiscard]] bool enter() noexcept {
    const std::scoped_lock lock{mutex_};
    if (!admits()) return false;
    ++inside_;
    return true;
  }

  void leave() noexcept {
    if (!process_running()) return;
    const std::scoped_lock lock{mutex_};
    --inside_;
  }

  /// Returns true for the first caller.
  bool begin_closing() noexcept {
    Stage open = Stage::open;
    return stage_.compare_exchange_strong(open, Stage::closing);
  }

  /// Waits until all have left. It polls, since nobody could wake it if the process began to exit.
  void seal() {
    for (Backoff backoff;; backoff.pause()) {
      require_cuda_allowed();
      const std::scoped_lock lock{mutex_};
      if (inside_ > 0) continue;
      stage_ = Stage::sealed;
      return;
    }
  }

 private:
  enum class Stage : std::uint8_t { open, closing, sealed };

  std::mutex mutex_;
  std::atomic<Stage> stage_{Stage::open};
  std::size_t inside_ = 0;
};

}  // namespace sluice::detail
