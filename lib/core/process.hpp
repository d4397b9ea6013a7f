#pragma once

#include <atomic>
#include <cstdint>

namespace sluice::detail {

enum class ProcessState : std::uint8_t { running, exiting, forked };

inline constinit std::atomic<ProcessState> process_state{ProcessState::running};

/// cuda_allowed(), inline.
inline bool process_running() noexcept {
  return process_state.load(std::memory_order_relaxed) == ProcessState::running;
}

/// Throws an Error that says why, unless cuda_allowed().
void require_cuda_allowed();

/// Starts to watch for exit and fork. Call it right after a CUDA call: exit handlers run in reverse, so
/// ours then runs before the CUDA runtime's own.
void watch_process();

void note_exit() noexcept;

/// Makes a call of exit() on this thread known before any static destructor runs.
class ExitSentry {
 public:
  ExitSentry() noexcept;
  ~ExitSentry();
  ExitSentry(const ExitSentry&) = delete;
  ExitSentry& operator=(const ExitSentry&) = delete;
};

}  // namespace sluice::detail
