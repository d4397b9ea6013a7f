#include "core/process.hpp"

#include <cstdlib>

#include <pthread.h>
#include <unistd.h>

#include <sluice/core/process.hpp>

#include "core/raise.hpp"

namespace sluice {
namespace detail {
namespace {

// exit() destroys the calling thread's thread-locals first. An exit handler alone would come too late for
// a global Runtime, whose destructor is registered after the handler and so runs before it.
struct ExitTrap {
  ExitTrap() = default;
  ExitTrap(const ExitTrap&) = delete;
  ExitTrap& operator=(const ExitTrap&) = delete;
  ~ExitTrap() {
    if (armed) note_exit();
  }
  bool armed = false;
};

thread_local ExitTrap exit_trap;

}  // namespace

void require_cuda_allowed() {
  switch (process_state.load(std::memory_order_relaxed)) {
    case ProcessState::running:
      return;
    case ProcessState::exiting:
      raise(ErrorKind::closed, "the process is exiting");
    case ProcessState::forked:
      raise(ErrorKind::forked,
            "CUDA was in use before this process was forked, and a child cannot use it: "
            "fork before the first Runtime is made, or exec");
  }
}

void watch_process() {
  [[maybe_unused]] static const bool watching =
      pthread_atfork(nullptr, nullptr, [] { process_state = ProcessState::forked; }) == 0 &&
      std::atexit(note_exit) == 0;
  if (gettid() == getpid()) exit_trap.armed = true;
}

void note_exit() noexcept {
  auto running = ProcessState::running;
  process_state.compare_exchange_strong(running, ProcessState::exiting);
}

ExitSentry::ExitSentry() noexcept { exit_trap.armed = true; }
ExitSentry::~ExitSentry() { exit_trap.armed = false; }

}  // namespace detail

bool cuda_allowed() noexcept { return detail::process_running(); }

}  // namespace sluice
