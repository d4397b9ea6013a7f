#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace sluice::detail {

enum class ProcessState : std::uint8_t { running, exiting, forked };

inline constinit std::atomic<ProcessState> process_state{ProcessState::running};

/// cuda_allowed(), inline.
inline bool process_running() noexcept { return process_state == ProcessState::running; }

/// Throws an Error that says why, unless cuda_allowed().
void require_cuda_allowed();

/// Starts to watch for exit and fork. Call it right after a CUDA call: exit handlers run in reverse, so
/// ours then runs before the CUDA runtime's own.
void watch_process();

void note_exit() noexcept;

/// Never destroys `object`. For what owns threads that are still running or, in a forked child, missing.
template <class T>
void leak(T object) noexcept {
  alignas(T) std::byte storage[sizeof(T)];
  ::new (storage) T{std::move(object)};
}

/// Brackets CUDA calls that the application does not know of, such as the watcher's. An exiting process waits
/// up to two seconds for them, since the driver can crash if it is torn down under a call. Make it first, and
/// then ask process_running().
class DriverVisit {
 public:
  DriverVisit() noexcept;
  ~DriverVisit();
  DriverVisit(const DriverVisit&) = delete;
  DriverVisit& operator=(const DriverVisit&) = delete;
};

/// Makes a call of exit() on this thread known before any static destructor runs.
class ExitSentry {
 public:
  ExitSentry() noexcept;
  ~ExitSentry();
  ExitSentry(const ExitSentry&) = delete;
  ExitSentry& operator=(const ExitSentry&) = delete;
};

}  // namespace sluice::detail
