#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <mutex>

#include "core/atomic_max.hpp"
#include "core/hold_list.hpp"

namespace sluice::detail {

/// What one scope has queued, and all that must outlive it.
class QueuedWork {
 public:
  QueuedWork(const QueuedWork&) = delete;
  QueuedWork& operator=(const QueuedWork&) = delete;

  /// Called when its scope ends on a stream. If it returns false, the work is not put in the stream's queue.
  virtual bool prepare_to_queue() noexcept { return true; }
  /// Called once the work has ended and its holds have been released, under no lock.
  virtual void finish() noexcept = 0;

  HoldList holds;
  /// Whether its end may drop buffers that the memory pools still count as in use.
  bool may_free_memory = false;

 protected:
  QueuedWork() = default;
  ~QueuedWork() = default;

 private:
  friend class WorkQueue;

  std::uint64_t position_ = 0;
  QueuedWork* next_ = nullptr;
};

/// The unfinished work of one stream, in the order of its positions. Any threads may call at once.
class WorkQueue {
 public:
  /// The work may finish on another thread before this returns.
  void push(QueuedWork& work, std::uint64_t position) noexcept;
  /// Notes work that needs no finishing.
  void skip(std::uint64_t position) noexcept { raise_to(newest_, position); }

  /// Finishes the work up to `position`. Only one thread at a time may.
  void finish_up_to(std::uint64_t position) noexcept;

  /// Whether any work up to `position` has yet to finish.
  [[nodiscard]] bool has_work_up_to(std::uint64_t position) const noexcept { return oldest_ <= position; }
  [[nodiscard]] bool may_free_memory() const noexcept { return freeing_memory_ > 0; }
  /// The position of the newest work that was ever pushed or skipped.
  [[nodiscard]] std::uint64_t newest() const noexcept { return newest_; }

 private:
  static constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();

  std::mutex mutex_;
  QueuedWork* first_ = nullptr;
  QueuedWork* last_ = nullptr;
  std::atomic<std::uint64_t> oldest_{none};  // Work counts until its `finish` has returned.
  std::atomic<std::uint64_t> newest_{0};
  std::atomic<std::size_t> freeing_memory_{0};
};

}  // namespace sluice::detail
