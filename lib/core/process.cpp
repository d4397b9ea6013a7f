#include "core/process.hpp"

#include <cstdlib>

#include <pthread.h>
#include <unistd.h>

#include <sluice/core/process.hpp>

#include "core/backoff.hpp"
#include "core/deadline.hpp"
#include "core/raise.hpp"

namespace sluice {
namespace detail {
namespace {

constinit std::atomic<std::uint32_t> delays{0};
thread_local constinit std::uint32_t own_delays = 0;
constinit std::atomic<std::uint32_t> driver_visits{0};
thread_local constinit std::uint32_t own_driver_visits = 0;

void begin_exit() noexcept {
  note_exit();
  Backoff backoff;
  while (delays > own_delays) backoff.pause();
  if (process_state == ProcessState::forked)
    return;  // The threads that were counted are not in this process.
  // Nothing can interrupt a wait for the device, and a kernel that never ends must not stop the exit.
  static const Deadline deadline = deadline_after(std::chrono::seconds{2});
  while (driver_visits > own_driver_visits && std::chrono::steady_clock::now() < deadline) backoff.pause();
}

// exit() destroys the calling thread's thread-locals first. An exit handler alone would come too late for
// a global Runtime, whose destructor is registered after the handler and so runs before it.
struct ExitTrap {
  ExitTrap() = default;
  ExitTrap(const ExitTrap&) = delete;
  ExitTrap& operator=(const ExitTrap&) = delete;
  ~ExitTrap() {
    if (armed) begin_exit();
  }
  bool armed = false;
};

thread_local ExitTrap exit_trap;

// For a program whose main thread never calls us. The other trap, made later, springs sooner.
[[gnu::constructor]] void trap_main_thread() {
  thread_local ExitTrap trap;
  trap.armed = gettid() == getpid();
}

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
      std::atexit(begin_exit) == 0;
  if (gettid() == getpid()) exit_trap.armed = true;
}

void note_exit() noexcept {
  auto running = ProcessState::running;
  process_state.compare_exchange_strong(running, ProcessState::exiting);
}

ExitDelay::ExitDelay() {
  // A forked child gets the count, but not the other threads.
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { delays = own_delays; });
  ++delays;
  if (process_state == ProcessState::exiting) {
    --delays;
    require_cuda_allowed();
  }
  ++own_delays;
}

ExitDelay::~ExitDelay() {
  --own_delays;
  --delays;
}

DriverVisit::DriverVisit() noexcept {
  ++own_driver_visits;
  ++driver_visits;
}

DriverVisit::~DriverVisit() {
  --driver_visits;
  --own_driver_visits;
}

ExitSentry::ExitSentry() noexcept { exit_trap.armed = true; }
ExitSentry::~ExitSentry() { exit_trap.armed = false; }

}  // namespace detail

bool cuda_allowed() noexcept { return detail::process_running(); }

}  // namespace sluice
