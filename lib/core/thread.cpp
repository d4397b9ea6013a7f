#include "core/thread.hpp"

#include <csignal>
#include <system_error>
#include <utility>

#include <pthread.h>
#include <unistd.h>

#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

/// Blocks the application's signals on the calling thread until the end of the block. A thread that is
/// started meanwhile inherits the mask, so there is no moment at which it could take one.
class BlockedSignals {
 public:
  BlockedSignals() noexcept {
    sigset_t blocked;
    sigfillset(&blocked);
    // These concern the thread that gets them, and crash handlers and profilers need to see them there.
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP}) {
      sigdelset(&blocked, signal);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;

 private:
  sigset_t previous_{};
};

}  // namespace

std::thread start_thread(const char* name, std::function<void()> body) {
  const BlockedSignals blocked;
  try {
    return std::thread{[name, body = std::move(body)] {
      pthread_setname_np(pthread_self(), name);
      this_thread.ours = true;
      const ExitSentry sentry;
      body();
      // Nobody joins during exit, so it ends with the process, and runs no destructor beside the exit
      // handlers.
      while (!process_running()) pause();
    }};
  } catch (const std::system_error& error) {
    raise(ErrorKind::io, "cannot start the thread '{}': {}", name, error.code().message());
  }
}

void finish_thread(std::thread& thread) noexcept {
  if (!thread.joinable()) return;
  if (thread.get_id() == std::this_thread::get_id() || !process_running()) {
    thread.detach();
  } else {
    thread.join();
  }
}

}  // namespace sluice::detail
