#pragma once

#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include <cuda_runtime_api.h>

#include <sluice/core/resource.hpp>
#include <sluice/device/waiting.hpp>

#include "device/health.hpp"

namespace sluice::detail {

class EventPool;

/// Owns one pooled event. It must end before its pool does.
class EventLease {
 public:
  EventLease() = default;
  EventLease(EventPool& pool, cudaEvent_t event) noexcept : pool_{&pool}, event_{event} {}
  EventLease(EventLease&& other) noexcept
      : pool_{std::exchange(other.pool_, nullptr)}, event_{other.event_} {}
  EventLease& operator=(EventLease other) noexcept {
    std::swap(pool_, other.pool_);
    std::swap(event_, other.event_);
    return *this;
  }
  ~EventLease();

  [[nodiscard]] cudaEvent_t get() const noexcept { return event_; }
  [[nodiscard]] bool is_from(const EventPool& pool) const noexcept { return pool_ == &pool; }

 private:
  EventPool* pool_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

/// The events of one device; an event can be recorded only on a stream of its own device.
class EventPool final : public Resource {
 public:
  EventPool(int device, Waiting waiting, Health& health);
  ~EventPool() override = default;

  EventLease acquire();
  void warm_up(std::size_t count);

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;

 private:
  friend class EventLease;

  static constexpr std::size_t max_idle = 4096;

  cudaEvent_t create();
  void put(cudaEvent_t event) noexcept;
  void destroy(cudaEvent_t event) noexcept;

  int device_;
  unsigned flags_;
  Health& health_;
  mutable std::mutex mutex_;
  std::vector<cudaEvent_t> idle_;
  std::size_t in_use_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

inline EventLease::~EventLease() {
  if (pool_ != nullptr) pool_->put(event_);
}

}  // namespace sluice::detail
