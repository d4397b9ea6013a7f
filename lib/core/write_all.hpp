#pragma once

#include <cerrno>
#include <csignal>
#include <ctime>
#include <string_view>

#include <pthread.h>
#include <unistd.h>

namespace sluice::detail {

/// Writes all of `bytes` to a file descriptor, and returns 0 or the `errno` that stopped it.
///
/// A write to a closed pipe or past the file size limit also sends the writing thread a signal that ends the
/// process. How signals are handled is the application's business, so this blocks those two for the length of
/// the write, and takes back the one that it caused.
[[nodiscard]] inline int write_all(int descriptor, std::string_view bytes) noexcept {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  sigset_t callers_mask;
  pthread_sigmask(SIG_BLOCK, &blocked, &callers_mask);
  sigset_t already_pending;
  sigpending(&already_pending);

  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      error = errno;
    }
  }

  const int raised = error == EPIPE ? SIGPIPE : SIGXFSZ;
  if ((error == EPIPE || error == EFBIG) && sigismember(&already_pending, raised) == 0) {
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, raised);
    const std::timespec no_wait{};
    sigtimedwait(&ours, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &callers_mask, nullptr);
  return error;
}

}  // namespace sluice::detail
