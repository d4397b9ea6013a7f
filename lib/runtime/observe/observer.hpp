#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <sluice/device/device_guard.hpp>
#include <sluice/runtime/options.hpp>

#include "device/health.hpp"
#include "runtime/observe/device_clock.hpp"
#include "runtime/observe/nvtx.hpp"
#include "runtime/observe/synchronizer.hpp"
#include "runtime/observe/trace.hpp"

namespace sluice::detail {

/// What one runtime's ObserveOptions have turned on. Scopes reach it through a Probe each.
class Observer {
 public:
  /// Null if nothing is on. Throws if the trace cannot be written or SLUICE_SYNCHRONIZE is invalid.
  static std::unique_ptr<Observer> make(const ObserveOptions& options, Health& health);
  explicit Observer(Health& health) noexcept : health_{health} {}

  [[nodiscard]] bool profiling() const noexcept { return profiling_; }
  // Each is null if it is off.
  [[nodiscard]] Trace* trace() noexcept { return trace_ ? &*trace_ : nullptr; }
  [[nodiscard]] Nvtx* nvtx() noexcept { return nvtx_ ? &*nvtx_ : nullptr; }
  [[nodiscard]] Synchronizer* synchronizer() noexcept { return synchronizer_ ? &*synchronizer_ : nullptr; }

  DeviceClock& clock(int device);

  /// Runs CUDA calls whose failure no scope may see. The first goes to the error handler.
  template <class Action>
  void attempt_on(int device, Action action) noexcept {
    if (!process_running() || health_.faulted()) return;
    const std::exception_ptr error = caught([&] {
      const DeviceGuard guard{device};
      action();
    });
    if (error) complain(error);
  }

  void flush_trace() noexcept;
  void end_trace() noexcept;
  /// No device work is pending.
  void close() noexcept;

 private:
  void complain(const std::exception_ptr& error) noexcept;

  Health& health_;
  bool profiling_ = false;
  std::optional<Trace> trace_;
  std::optional<Nvtx> nvtx_;
  std::optional<Synchronizer> synchronizer_;
  std::atomic<bool> complained_{false};

  std::mutex mutex_;
  std::map<int, DeviceClock> clocks_;
};

}  // namespace sluice::detail
