#pragma once

#include <chrono>
#include <cstddef>

#include "async/task_queue.hpp"
#include "core/blocking.hpp"

namespace sluice::detail {

/// A thread pool's queue. It is first in, first out, until too many of the pool's tasks are blocked.
///
/// Each blocked task costs a thread. So at a limit the queue holds tasks back, and lets only pipelines' lanes
/// pass: their number is fixed, and they are what most waits are for. If it stays that way for a while, the
/// blocked tasks may be waiting for one that is held back. The queue then raises the limit once, and after
/// that declares a stall: every task runs, and the pool refuses the waits that are over the limit.
///
/// The pool's mutex guards it.
class PoolQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return arrived_.empty() && held_.empty(); }
  /// Whether `pop` should be called again soon even if nothing else happens, so that a stall is noticed.
  [[nodiscard]] bool holding_back() const noexcept { return !held_.empty(); }
  /// Whether a task that is not a lane must do without a stand-in.
  [[nodiscard]] bool over_limit() const noexcept { return stalled_ && blocked_ >= limit_; }
  [[nodiscard]] std::size_t blocked() const noexcept { return blocked_; }

  void push(Task& task) noexcept { arrived_.push(task); }
  /// The next task that may start, or null. Without a thread in reserve, the queue acts as if at its limit.
  Task* pop(bool has_reserve) noexcept;

  void begin_wait(bool is_lane, Awaited awaited) noexcept;
  void end_wait(bool is_lane, Awaited awaited) noexcept;

 private:
  static constexpr std::size_t usual_limit = 64;
  static constexpr std::size_t raised_limit = 256;

  void check_for_stall() noexcept;

  TaskQueue held_;  // Older than everything in `arrived_`.
  TaskQueue arrived_;
  std::chrono::steady_clock::time_point held_since_;
  std::size_t blocked_ = 0;            // Tasks other than lanes.
  std::size_t awaiting_anything_ = 0;  // Lanes too.
  std::size_t limit_ = usual_limit;
  bool stalled_ = false;
};

}  // namespace sluice::detail
