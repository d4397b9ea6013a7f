#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

#include <sluice/core/resource.hpp>

#include "device/health.hpp"

namespace sluice::detail {

/// The events of one device. An event can be recorded only on a stream of its own device.
class EventPool final : public Resource {
 public:
  /// `flags` are those of `cudaEventCreateWithFlags`.
  EventPool(int device, unsigned flags, Health& health);
  ~EventPool() override = default;

  [[nodiscard]] cudaEvent_t take();
  void put(cudaEvent_t event) noexcept;
  void warm_up(std::size_t count);

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  static constexpr std::size_t max_idle = 4096;

  cudaEvent_t create();
  void destroy(cudaEvent_t event) noexcept;

  int device_;
  unsigned flags_;
  Health& health_;
  mutable std::mutex mutex_;
  std::vector<cudaEvent_t> idle_;  // Its capacity is the bound: `max_idle`, and none once closed.
  std::size_t alive_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace sluice::detail
