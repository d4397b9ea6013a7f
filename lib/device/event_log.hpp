#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "core/deadline.hpp"
#include "device/event_pool.hpp"
#include "device/point.hpp"

namespace sluice::detail {

/// The events recorded on one stream that the device is not yet known to have passed. Through them other
/// streams wait for this one, and the host learns how far it has got. Any threads may call at once.
class EventLog {
 public:
  EventLog(Stream& stream, EventPool& pool, Health& health) noexcept
      : stream_{stream}, pool_{pool}, health_{health} {}

  /// Records an event, unless one already covers `position`. Throws if CUDA refuses.
  void cover(std::uint64_t position);
  /// Makes `waiter` wait for `position`, recording an event first if need be. Throws if CUDA refuses.
  void make_wait(Stream& waiter, std::uint64_t position);

  /// Moves the timeline past the events that have ended. If there are none to ask, and `wanted` has not been
  /// passed, it asks the stream itself. It gives up at once if another thread is using the log.
  void poll(std::uint64_t wanted) noexcept;
  /// As `poll`, but sleeps until the oldest event has ended. Only one thread at a time may.
  void sleep(std::uint64_t wanted) noexcept;

  /// Returns the passed events to their pool. An event also shows that what its stream had waited for has
  /// ended, so it adds those points to `ended`. Returns false if another thread is using the log.
  bool return_passed(PointSet& ended) noexcept;

 private:
  struct Entry {
    std::uint64_t position = 0;
    cudaEvent_t event = nullptr;
    PointSet awaited;  // What the stream had been made to wait for by then.
  };

  [[nodiscard]] std::span<Entry> from(std::uint64_t position) noexcept;
  void record();
  void query(std::span<Entry> pending, std::uint64_t wanted) noexcept;
  void query_stream() noexcept;
  bool has_ended(cudaError_t answer) noexcept;

  Stream& stream_;
  EventPool& pool_;
  Health& health_;

  // It is held across records, waits and queries, though any of them may block. That keeps the entries in
  // the device's order, and an event from being lent out again during a call. Nothing that drops takes it.
  std::mutex mutex_;
  std::vector<Entry>
      entries_;  // Those from `first_` to `end_` have events. The others are kept for their room.
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  cudaEvent_t slept_on_ = nullptr;
  std::optional<Deadline> patience_ends_;
};

}  // namespace sluice::detail
