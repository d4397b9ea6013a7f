#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "async/outcome.hpp"
#include "device/health.hpp"
#include "device/stream.hpp"

namespace sluice::detail {

/// Finds which scope caused a device fault. A fault shows on every stream at once, so waiting after each
/// scope is not enough: only one thread at a time may have work on the devices. That turn is no lock: a
/// thread that has waited too long for one that is in its user's code takes the turn over.
class Synchronizer {
 public:
  /// One scope's part. It stays in place from `enter` to `leave`.
  struct Turn {
    Stream* stream = nullptr;
    std::string name;
    std::optional<std::uint64_t> frame;
  };

  explicit Synchronizer(Health& health) noexcept : health_{health} { health.leave_faults_to_scopes(); }

  /// Blocks until the device is this thread's.
  void enter(const Turn& turn);
  /// Blocks until the scope's work has ended. A fault then is its own, and fails the runtime.
  void finish(const Turn& turn);
  /// `end` is where the scope's work ends.
  void leave(const Turn& turn, Point end) noexcept;
  /// The fault and who caused it, if a scope did. Blocks until the thread that has the turn has found out.
  std::optional<Failure> culprit();

 private:
  bool wait_for_turn(std::unique_lock<std::mutex>& lock);

  Health& health_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread::id owner_;
  std::vector<const Turn*> open_;  // The owner's scopes, which nest.
  int finishing_ = 0;
  std::chrono::steady_clock::time_point last_progress_;
  std::exception_ptr fault_;
  std::string culprit_;
};

}  // namespace sluice::detail
