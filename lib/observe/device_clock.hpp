#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <vector>

#include <cuda_runtime_api.h>

#include "observe/trace.hpp"

namespace sluice::detail {

/// One device's timing events, and how their times map to the host's. Any threads may call at once, with the
/// device current. All calls throw if CUDA fails.
class DeviceClock {
 public:
  /// An event, and the host's time just before it was recorded.
  struct Stamp {
    cudaEvent_t event = nullptr;
    Instant recorded;
  };

  /// Ties the clocks together, the first time. That takes a few milliseconds at most.
  void calibrate();
  /// Appends a stamp, which stays in `stamps` even if the record fails.
  void stamp(cudaStream_t stream, std::vector<Stamp>& stamps);
  /// When the device reached each of `stamps`, all of which it has. It may keep an event and leave another.
  std::vector<Instant> read(std::vector<Stamp>& stamps);
  void give_back(std::vector<Stamp>& stamps);

  [[nodiscard]] bool has_events();
  void destroy_events();

 private:
  std::atomic<bool> calibrated_{false};
  std::mutex mutex_;
  std::vector<cudaEvent_t> idle_;
  cudaEvent_t anchor_ = nullptr;
  Instant anchor_time_;
};

}  // namespace sluice::detail
