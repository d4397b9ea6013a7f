#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <sluice/device/device_guard.hpp>
#include <sluice/runtime/options.hpp>

#include "device/health.hpp"
#include "observe/checker.hpp"
#include "observe/device_clock.hpp"
#include "observe/nvtx.hpp"
#include "observe/synchronizer.hpp"
#include "observe/trace.hpp"
#include "runtime/hooks.hpp"

namespace sluice::detail {

/// What one runtime's ObserveOptions have turned on. Scopes reach it through a Probe each.
class Observer final : public RuntimeHooks {
 public:
  /// `options` has every choice made.
  Observer(const ObserveOptions& options, Health& health);

  [[nodiscard]] bool profiling() const noexcept override { return profiling_; }
  [[nodiscard]] bool checking() const noexcept override { return checker_.has_value(); }
  [[nodiscard]] CheckHooks* checks() noexcept override { return checker_ ? &*checker_ : nullptr; }
  [[nodiscard]] bool synchronizing() const noexcept override { return synchronizer_.has_value(); }
  [[nodiscard]] bool needs_events() const noexcept override { return synchronizer_.has_value(); }
  std::unique_ptr<ScopeHooks> scope_opened(Account& account, std::string_view name,
                                           const ScopeInfo& info) override;
  void drained() noexcept override;
  void closed() noexcept override;
  void abandoned() noexcept override;

  // Each is null if it is off.
  [[nodiscard]] Trace* trace() noexcept { return trace_ ? &*trace_ : nullptr; }
  [[nodiscard]] Nvtx* nvtx() noexcept { return nvtx_ ? &*nvtx_ : nullptr; }
  [[nodiscard]] Synchronizer* synchronizer() noexcept { return synchronizer_ ? &*synchronizer_ : nullptr; }

  DeviceClock& clock(int device);

  /// Runs CUDA calls whose failure no scope may see. The first goes to the error handler.
  template <class Action>
  void attempt_on(int device, Action action) noexcept {
    const DriverVisit visit;
    if (!process_running() || health_.faulted()) return;
    const std::exception_ptr error = caught([&] {
      const DeviceGuard guard{device};
      action();
    });
    if (error) complain(error);
  }

 private:
  void complain(const std::exception_ptr& error) noexcept;

  Health& health_;
  bool profiling_;
  std::optional<Checker> checker_;
  std::optional<Trace> trace_;
  std::optional<Nvtx> nvtx_;
  std::optional<Synchronizer> synchronizer_;
  std::atomic<bool> complained_{false};

  std::mutex mutex_;
  std::map<int, DeviceClock> clocks_;
};

}  // namespace sluice::detail
