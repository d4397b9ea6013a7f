#pragma once

#include <atomic>
#include <cstdint>

#include "core/process.hpp"
#include "core/this_thread.hpp"
#include "device/backoff.hpp"

namespace sluice::detail {

/// Counts who is inside a runtime, so that closing it can wait for them.
class Gate {
 public:
  /// Once closing has begun, only those who are inside already may enter again: a frame that is being
  /// drained may still need a scope of its own.
  [[nodiscard]] bool enter() noexcept {
    const std::uint64_t before = word_.fetch_add(1, std::memory_order_acquire);
    if (before < closing || (before < sealed && this_thread.scopes > 0)) return true;
    leave();
    return false;
  }

  void leave() noexcept { word_.fetch_sub(1, std::memory_order_release); }

  [[nodiscard]] bool is_closing() const noexcept { return word_.load(std::memory_order_relaxed) >= closing; }
  /// True for the first caller.
  bool begin_closing() noexcept { return (word_.fetch_or(closing) & closing) == 0; }

  /// Waits until all have left.
  void seal() {
    Backoff backoff;
    for (std::uint64_t empty = closing; !word_.compare_exchange_weak(empty, closing | sealed);
         empty = closing) {
      require_cuda_allowed();
      backoff.pause();
    }
  }

 private:
  static constexpr std::uint64_t closing = std::uint64_t{1} << 62;
  static constexpr std::uint64_t sealed = std::uint64_t{1} << 63;

  alignas(64) std::atomic<std::uint64_t> word_{0};
};

}  // namespace sluice::detail
