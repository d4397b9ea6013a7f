#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

#include "device/event_pool.hpp"
#include "observe/trace.hpp"

namespace sluice::detail {

/// One device's timing events, and how their times map to the host's. Any threads may call at once.
class DeviceClock {
 public:
  /// An event, and the host's time just before it was recorded.
  struct Stamp {
    cudaEvent_t event = nullptr;
    Instant recorded;
  };

  DeviceClock(int device, Health& health) : events_{device, cudaEventDefault, health} {}

  // These three need the device to be current, and throw if CUDA fails.

  /// Ties the clocks together, the first time. That takes a few milliseconds at most.
  void calibrate();
  /// Appends a stamp, which stays in `stamps` even if the record fails.
  void stamp(cudaStream_t stream, std::vector<Stamp>& stamps);
  /// When the device reached each of `stamps`, all of which it has. It may keep an event and leave another.
  std::vector<Instant> read(std::vector<Stamp>& stamps);

  void give_back(std::vector<Stamp>& stamps) noexcept;
  /// Destroys the events. No work may be pending.
  void close() noexcept;

 private:
  EventPool events_;
  std::atomic<bool> calibrated_{false};
  std::mutex mutex_;
  cudaEvent_t anchor_ = nullptr;
  Instant anchor_time_;
};

}  // namespace sluice::detail
