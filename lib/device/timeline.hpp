#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/atomic_max.hpp"
#include "device/point.hpp"

namespace sluice::detail {

/// What the host knows of one stream's order: how far it has been filled, how far the device has got, and
/// which points on other streams it has been made to wait for. It makes no CUDA call. Any threads may call.
class Timeline {
 public:
  /// Gives a position to all that has been queued so far. Positions start at 1 and only grow.
  std::uint64_t append() noexcept { return ++end_; }
  [[nodiscard]] std::uint64_t end() const noexcept { return end_; }

  void pass(std::uint64_t position) noexcept { raise_to(passed_, position); }
  [[nodiscard]] std::uint64_t passed() const noexcept { return passed_; }
  [[nodiscard]] bool idle() const noexcept { return passed() >= end(); }

  /// Notes that later work waits for `point`, and so for `earlier`, which that point had waited for.
  void note_wait(Point point, const PointSet& earlier) noexcept {
    const std::scoped_lock lock{mutex_};
    awaited_.add(point);
    awaited_.add(earlier);
  }

  [[nodiscard]] bool has_waited_for(Point point) const noexcept {
    const std::scoped_lock lock{mutex_};
    return awaited_.reaches(point);
  }

  /// For a stream that gets a new handle, which has waited for nothing.
  void forget_waits() noexcept {
    const std::scoped_lock lock{mutex_};
    awaited_.clear();
  }

  void copy_awaited(PointSet& copy) const noexcept {
    const std::scoped_lock lock{mutex_};
    copy.clear();
    for (const Point point : awaited_) copy.add(point);
  }

 private:
  std::atomic<std::uint64_t> end_{0};
  std::atomic<std::uint64_t> passed_{0};

  mutable std::mutex mutex_;
  PointSet awaited_;
};

}  // namespace sluice::detail
