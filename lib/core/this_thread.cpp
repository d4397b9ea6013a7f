#include "core/this_thread.hpp"

#include <utility>

#include <pthread.h>
#include <unistd.h>

#include "core/process.hpp"
#include "core/raise.hpp"

namespace sluice::detail {

BlockingWait::BlockingWait() {
  require_cuda_allowed();
  if (this_thread.retiring) {
    raise(ErrorKind::invalid_use,
          "cannot wait on a thread that is completing work, which might be waiting for itself: "
          "run this continuation on a thread pool");
  }
  if (this_thread.pool != nullptr) this_thread.pool->blocking();
}

BlockingWait::~BlockingWait() {
  if (this_thread.pool != nullptr) this_thread.pool->unblocked();
}

DeferredReports::~DeferredReports() {
  this_thread.reports = outer_;
  for (const std::exception_ptr& error : errors_) report(error);
}

std::thread start_thread(const char* name, std::function<void()> body) {
  return std::thread{[name, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    this_thread.ours = true;
    const ExitSentry sentry;
    body();
    // Nobody joins during exit, so it ends with the process, and runs no destructor beside the exit handlers.
    while (!process_running()) pause();
  }};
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
