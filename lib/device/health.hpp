#pragma once

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/process.hpp"
#include "core/raise.hpp"

namespace sluice::detail {

/// Whether a runtime may still take work. Both ways out, a fault and closing, are for good.
class Health {
 public:
  [[nodiscard]] bool faulted() const noexcept { return faulted_; }
  [[nodiscard]] bool closed() const noexcept { return closed_; }
  [[nodiscard]] bool usable() const noexcept { return !faulted_ && !closed_ && process_running(); }

  /// The first fault, or null.
  [[nodiscard]] std::exception_ptr fault() const noexcept { return faulted() ? fault_ : nullptr; }

  void require_usable() const {
    if (usable()) return;
    require_cuda_allowed();
    if (faulted()) std::rethrow_exception(fault_);
    raise(ErrorKind::closed, "the runtime is closed");
  }

  /// Keeps `error` as the fault, unless there already is one.
  void fail(std::exception_ptr error) noexcept {
    const std::scoped_lock lock{mutex_};
    if (faulted()) return;
    fault_ = std::move(error);
    faulted_ = true;
  }

  /// Says whether `error` is a fault, and keeps it if it is the first.
  bool notice(const std::exception_ptr& error) noexcept {
    const bool is_fault = is_device_fault(error);
    if (is_fault) fail(error);
    return is_fault;
  }

  /// Runs a CUDA clean-up call. After a fault these all fail, which is not news.
  template <class Action>
  void clean_up(Action&& action) noexcept {
    const std::exception_ptr error = caught(std::forward<Action>(action));
    if (!error || faulted() || (scopes_name_faults_ && is_device_fault(error))) return;
    notice(error);
    report(error);
  }

  /// The same with `device` current. If it cannot be set, the clean-up is still worth a try.
  template <class Action>
  void clean_up_on(int device, Action&& action) noexcept {
    std::optional<DeviceGuard> guard;
    clean_up([&] { guard.emplace(device); });
    if (process_running()) clean_up(std::forward<Action>(action));
  }

  /// Before any work: a clean-up that meets a fault leaves it to a scope, which knows whom to blame.
  void leave_faults_to_scopes() noexcept { scopes_name_faults_ = true; }

  /// Work was given up on though its device may still be running it, so its memory can never be freed.
  void lose_track() noexcept { lost_track_ = true; }
  [[nodiscard]] bool lost_track() const noexcept { return lost_track_; }

  void close() noexcept { closed_ = true; }

 private:
  std::atomic<bool> faulted_{false};
  std::atomic<bool> closed_{false};
  std::atomic<bool> lost_track_{false};
  bool scopes_name_faults_ = false;
  std::mutex mutex_;
  std::exception_ptr fault_;
};

}  // namespace sluice::detail
