#pragma once

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include <sluice/core/resource.hpp>
#include <sluice/device/waiting.hpp>

#include "core/futex.hpp"
#include "device/health.hpp"

namespace sluice::detail {

class EventPool;

/// Owns one pooled event. It must end before its pool does.
class EventLease {
 public:
  EventLease() = default;
  EventLease(EventLease&& other) noexcept
      : pool_{std::exchange(other.pool_, nullptr)}, event_{other.event_} {}
  EventLease& operator=(EventLease&&) = delete;
  ~EventLease() { drop(); }

  void reset() noexcept;
  /// As `reset`, out of line, for where the lease is nearly always empty.
  void drop() noexcept {
    if (pool_ != nullptr) end();
  }

  [[nodiscard]] cudaEvent_t get() const noexcept { return event_; }
  [[nodiscard]] bool is_from(const EventPool& pool) const noexcept { return pool_ == &pool; }

 private:
  friend class EventPool;

  [[gnu::noinline]] void end() noexcept { reset(); }

  EventPool* pool_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

/// The events of one device; an event can be recorded only on a stream of its own device.
class EventPool final : public Resource {
 public:
  EventPool(int device, Waiting waiting, Health& health);
  ~EventPool() override = default;

  /// Fills a lease that is empty.
  [[gnu::always_inline]] void lend(EventLease& lease) {
    mutex_.lock();
    if (idle_.empty()) [[unlikely]] {
      mutex_.unlock();
      lease.event_ = create();
    } else {
      lease.event_ = idle_.back();
      idle_.pop_back();
      ++hits_;
      mutex_.unlock();
    }
    lease.pool_ = this;
  }

  void warm_up(std::size_t count);

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  friend class EventLease;

  static constexpr std::size_t max_idle = 4096;

  cudaEvent_t create();
  void put(cudaEvent_t event) noexcept {
    if (!process_running()) return;
    mutex_.lock();
    if (idle_.size() == idle_.capacity()) [[unlikely]] {
      mutex_.unlock();
      return destroy(event);  // Documented not to block.
    }
    idle_.push_back(event);
    mutex_.unlock();
  }
  void destroy(cudaEvent_t event) noexcept;

  int device_;
  unsigned flags_;
  Health& health_;
  mutable Mutex mutex_;
  std::vector<cudaEvent_t> idle_;  // Its capacity is the bound: `max_idle`, and none once closed.
  std::size_t alive_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

inline void EventLease::reset() noexcept {
  if (pool_ != nullptr) std::exchange(pool_, nullptr)->put(event_);
}

}  // namespace sluice::detail
