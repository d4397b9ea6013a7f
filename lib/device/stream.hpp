#pragma once

#include <atomic>
#include <cstdint>

#include <sluice/core/counted.hpp>
#include <sluice/device/stream_lease.hpp>

#include "device/event_log.hpp"
#include "device/stream_claim.hpp"
#include "device/timeline.hpp"
#include "device/work_queue.hpp"

namespace sluice::detail {

class StreamPool;
class Watcher;

/// One CUDA stream, and the parts that track it. The object lasts as long as its pool, and may get a new
/// handle whenever it is idle, so a point on it stays meaningful. Any threads may call at once.
class Stream final : public Counted {
 public:
  /// The watcher's notes on the stream.
  struct Watch {
    /// The watcher follows the stream until its work has been finished up to this position.
    std::atomic<std::uint64_t> wanted{0};
    std::atomic<std::uint64_t> finished{0};
    /// The requests to finish work that have yet to be served. Whoever makes the first serves them all.
    std::atomic<unsigned> requests{0};
    PointSet shown_ended;  ///< It belongs to the thread that serves the requests.

    // These change only under the watcher's lock.
    std::atomic<bool> listed{false};
    std::atomic<bool> has_sleeper{false};
    Stream* next_listed = nullptr;
    Stream* next_queued = nullptr;
    bool in_line = false;
    Stream* next_in_line = nullptr;
    std::uint64_t finished_at_last_tick = 0;
    std::uint64_t end_at_last_tick = 0;
    unsigned ticks_stalled = 0;
  };

  Stream(StreamPool& pool, unsigned index, bool foreign) noexcept;

  static Stream* of(const StreamLease& lease) noexcept { return lease.stream_; }

  /// Points the object at a handle. It must be vacant.
  void bind(cudaStream_t handle, Priority priority) noexcept;

  [[nodiscard]] StreamPool& pool() const noexcept { return pool_; }
  [[nodiscard]] Watcher& watcher() const noexcept { return watcher_; }
  [[nodiscard]] bool same_runtime(const Stream& other) const noexcept { return &watcher_ == &other.watcher_; }
  [[nodiscard]] cudaStream_t handle() const noexcept { return handle_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] unsigned index() const noexcept { return index_; }
  [[nodiscard]] bool foreign() const noexcept { return foreign_; }
  /// It is never used again in this process, unlike the handle's value.
  [[nodiscard]] std::uint64_t id() const noexcept { return id_; }
  [[nodiscard]] Priority priority() const noexcept { return priority_.load(std::memory_order_relaxed); }

  /// A point for all that has been queued so far. It makes no CUDA call.
  Point append() noexcept { return {this, timeline.append()}; }

  /// Whether work queued from now on is sure to run after the given work. It makes no CUDA call.
  [[nodiscard]] bool is_after(Point point) const noexcept {
    return point.stream == this || point.passed() || timeline.has_waited_for(point);
  }
  [[nodiscard]] bool is_after(const PointSet& points) const noexcept;

  /// Orders all later work on this stream after `point`.
  void wait_for(Point point);
  /// Has `unfinished` finished once the stream has passed `position`, which may be before this returns.
  void finish_after(std::uint64_t position, QueuedWork& unfinished) noexcept;

  StreamClaim claim;
  Timeline timeline;
  EventLog events;
  WorkQueue work;
  Watch watch;
  std::atomic<std::uint64_t> last_used{0};  ///< On the pool's clock.
  unsigned long long cuda_id = 0;           ///< Of a foreign stream.

 private:
  ~Stream() override = default;
  void unreferenced() noexcept override { delete this; }

  StreamPool& pool_;
  Watcher& watcher_;
  int device_;
  unsigned index_;
  bool foreign_;
  std::atomic<Priority> priority_{Priority::normal};
  cudaStream_t handle_ = nullptr;
  std::uint64_t id_ = 0;
};

}  // namespace sluice::detail
