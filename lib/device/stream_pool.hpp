#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <vector>

#include <sluice/core/resource.hpp>

#include "device/event_pool.hpp"
#include "device/stream.hpp"

namespace sluice::detail {

/// The streams of one device: up to a cap of its own, and a stand-in for each foreign stream in use. What
/// it returns is open; the caller closes the claim.
class StreamPool final : public Resource {
 public:
  StreamPool(int device, std::size_t cap, EventPool& events, Watcher& watcher, Health& health);
  ~StreamPool() override = default;

  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] EventPool& events() const noexcept { return events_; }
  [[nodiscard]] Watcher& watcher() const noexcept { return watcher_; }
  [[nodiscard]] Health& health() const noexcept { return health_; }
  /// Notes that a scope has just ended on `stream`.
  void touch(Stream& stream) const noexcept {
    stream.last_used.store(clock_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  }

  /// Below the cap, a stream that has no work and no owner; `favourite` is tried first. At the cap, one that
  /// only a finished product reserves, or else the least recently used that is not open.
  Stream& acquire(Priority priority, Stream* favourite = nullptr);
  /// The Stream for a handle that the caller chose, be it ours or foreign.
  Stream& acquire(cudaStream_t handle);

  void warm_up(std::size_t count);
  /// Appends every Stream made so far. They last as long as the pool.
  void list(std::vector<Stream*>& streams) const;

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  Stream& make_or_share(Priority priority);
  Stream* find_vacancy();
  Stream& least_recently_used(Priority priority) const noexcept;
  void create_handle(Stream& stream, Priority priority);
  bool destroy_if_unused(Stream& stream) noexcept;
  void destroy_handle(Stream& stream) noexcept;

  int device_;
  EventPool& events_;
  Watcher& watcher_;
  Health& health_;

  // Sized once, so that the first `count_` can be read with no lock.
  std::vector<Ref<Stream>> own_;
  std::atomic<std::size_t> count_{0};

  // It is held while a handle is made or destroyed, though that may block, so that nobody shares a stream
  // that has none. Taking a free stream does not need it.
  mutable std::mutex mutex_;
  std::vector<Ref<Stream>> foreign_;
  std::uint64_t created_ = 0;
  std::uint64_t created_on_demand_ = 0;
  std::atomic<std::uint64_t> clock_{0};  // It advances with each stream handed out.
};

/// Whether `stream` is being captured into a graph.
bool is_capturing(cudaStream_t stream);

}  // namespace sluice::detail
