#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include <sluice/core/counted.hpp>
#include <sluice/device/stream_lease.hpp>

#include "core/futex.hpp"
#include "device/stream_claim.hpp"
#include "device/work.hpp"

namespace sluice::detail {

class StreamPool;
class Watcher;

/// One CUDA stream and the queue of work that scopes have left on it, oldest first. The object outlives its
/// handle, and its pool too while futures point to it; by then all its work has been passed.
class alignas(64) Stream final : public Counted {
 public:
  /// How hard `reap` tries.
  enum class Effort : std::uint8_t {
    glance,  ///< One query: has everything ended?
    poll,    ///< Find what has ended.
    block,   ///< Sleep until each piece that is queued now has, and finish it then.
  };

  /// The watcher's notes, under its lock.
  struct Watch {
    Stream* next_listed = nullptr;
    Stream* next_queued = nullptr;
    std::uint64_t seen = 0;
    std::atomic<bool> attended{false};
  };

  Stream(StreamPool& pool, unsigned index, bool foreign) noexcept;

  static Stream* of(const StreamLease& lease) noexcept { return lease.stream_; }

  /// Points the object at a handle. Only while it is vacant.
  void bind(cudaStream_t handle, Priority priority) noexcept;

  [[nodiscard]] StreamPool& pool() const noexcept { return pool_; }
  [[nodiscard]] EventPool& events() const noexcept { return events_; }
  [[nodiscard]] const Watcher* watcher() const noexcept { return watcher_.get(); }
  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] unsigned index() const noexcept { return index_; }
  [[nodiscard]] bool foreign() const noexcept { return foreign_; }
  /// Never used again in this process, unlike the handle's value.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] Priority priority() const noexcept { return priority_.load(std::memory_order_relaxed); }

  [[nodiscard]] std::uint64_t submitted() const noexcept {
    return submitted_.load(std::memory_order_acquire);
  }
  [[nodiscard]] std::uint64_t passed() const noexcept { return passed_.load(std::memory_order_acquire); }
  /// Trails `passed` while the holds of passed work are being released.
  [[nodiscard]] std::uint64_t retired() const noexcept { return retired_.load(std::memory_order_acquire); }
  [[nodiscard]] bool idle() const noexcept { return passed() == submitted(); }

  /// Only a scope that has just inherited the stream counts itself. That is one at a time, unless the stream
  /// is shared; a count may then be lost, which is a better price than an atomic update in every scope.
  void count_heir() noexcept { heirs_.store(heirs() + 1, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t heirs() const noexcept { return heirs_.load(std::memory_order_relaxed); }

  /// Records the work's event, queues it and gives its position. If the record fails it throws and queues
  /// nothing. `work` may finish on another thread before this returns.
  [[gnu::always_inline]] std::uint64_t submit(Work& work) {
    // Recorded under the lock, so that the queue's order is the device's even when scopes share the stream.
    mutex_.lock();
    if (const cudaError_t error = cudaEventRecord(work.event.get(), handle_); error != cudaSuccess) {
      mutex_.unlock();
      throw_cuda_error(error, "cudaEventRecord");
    }
    return append_and_unlock(work, true);
  }
  /// Queues the work of a failed scope, which has no event to show. Returns an empty mark if it was not
  /// queued, in which case the caller finishes it. A `fixed` stream is in someone else's hands too.
  Mark submit_failed(Work& work, bool fixed) noexcept;

  /// Orders all later work on this stream after `mark`.
  void wait_for(const Mark& mark) {
    if (mark.stream != nullptr && mark.stream != this) mark.stream->make_wait(handle_, mark);
  }

  /// The newest queued work that holds `object`, or an empty mark.
  Mark last_holder(const Counted& object);
  /// Keeps `object` alive until all that is queued now has ended.
  void hold_until_drained(Counted& object);

  /// Asks for its work to be finished as soon as it ends. Never blocks.
  void hurry() noexcept {
    if (!watch.attended.load() && !idle()) call_watcher();
  }

  /// Finishes the work that has ended, and says whether there was any. One thread does so at a time, so that
  /// nobody queries an event that has been lent out again; the others return at once.
  bool reap(Effort effort) noexcept;
  /// Leaves the watcher's list, if nothing was submitted after `position` and all has been passed.
  bool unlist_if_quiet(std::uint64_t position) noexcept;

  StreamClaim claim;
  Watch watch;
  std::atomic<std::uint64_t> last_used{0};  ///< On the pool's clock.
  unsigned long long cuda_id = 0;           ///< Of a foreign stream.

 private:
  /// One piece of work, and the silent ones just before it.
  struct Batch {
    Work* end;
    std::size_t count;
  };

  ~Stream() override = default;
  void unreferenced() noexcept override { delete this; }

  [[gnu::always_inline]] std::uint64_t append_and_unlock(Work& work, bool recorded) noexcept {
    const std::uint64_t position = submitted_.load(std::memory_order_relaxed) + 1;
    work.recorded = recorded;
    work.position = position;
    Work* const before = std::exchange(tail_, &work);
    submitted_.store(position, std::memory_order_release);
    if (before != nullptr) [[likely]] {
      before->next = &work;
      mutex_.unlock();
    } else {
      begin_queue_and_unlock(work);
    }
    last_used.store(clock_.load(std::memory_order_relaxed), std::memory_order_relaxed);
    return position;
  }

  void begin_queue_and_unlock(Work& first) noexcept;
  void call_watcher() noexcept;
  Mark fence(Work& work) noexcept;
  void make_wait(cudaStream_t waiter, const Mark& mark);
  static Batch batch_from(Work& first, const Work& last) noexcept;
  void retire_in_turn(Work& first, Work& last, Effort effort) noexcept;
  bool has_ended(const Work& work, Effort effort) noexcept;
  bool has_failed(cudaError_t answer) noexcept;
  bool lock_to_reap(Effort effort) noexcept;
  /// Finishes `batch`, which is the oldest, and all after it up to `last`. False if the lock was busy.
  bool retire(Batch batch, Work& last, Effort effort) noexcept;

  StreamPool& pool_;
  EventPool& events_;
  Health& health_;
  const std::atomic<std::uint64_t>& clock_;
  std::shared_ptr<Watcher> watcher_;  // Shared, so that a future may hurry while its runtime goes away.
  int device_;
  unsigned index_;
  bool foreign_;
  std::atomic<Priority> priority_{Priority::normal};
  cudaStream_t handle_ = nullptr;
  std::uint64_t id_ = 0;

  Mutex mutex_;
  Work* head_ = nullptr;
  Work* tail_ = nullptr;  // Its `next` means nothing.
  bool listed_ = false;
  std::atomic<std::uint64_t> submitted_{0};
  std::atomic<std::uint64_t> passed_{0};
  std::atomic<std::uint64_t> retired_{0};
  std::atomic<std::uint64_t> heirs_{0};

  std::atomic<bool> reaping_{false};
  bool erring_ = false;
  Deadline erring_since_;
};

}  // namespace sluice::detail
