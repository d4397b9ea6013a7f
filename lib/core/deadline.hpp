#pragma once

#include <chrono>

namespace sluice::detail {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline never = Deadline::max();

/// The moment `timeout` from now, or `never` if the clock does not reach that far.
inline Deadline deadline_after(std::chrono::nanoseconds timeout) noexcept {
  const Deadline now = std::chrono::steady_clock::now();
  return timeout < never - now ? now + timeout : never;
}

}  // namespace sluice::detail
