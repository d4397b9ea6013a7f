#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include <sluice/async/status.hpp>

#include "core/deadline.hpp"

namespace sluice::detail {

/// An error, and the producer in which it began.
struct Failure {
  Failure() = default;
  /// Never throws. If the heap has run out, it does without the name.
  Failure(std::exception_ptr what, std::string_view where) noexcept;

  std::exception_ptr error;
  std::string producer;
};

/// Whether some work is pending, ready or failed, and who is waiting to hear. Any threads may call at once.
class Outcome {
 public:
  Outcome() = default;
  /// Gives the error handler a failure that nobody looked at.
  ~Outcome();
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;

  [[nodiscard]] Status::State state() const noexcept { return state_.load(std::memory_order_acquire); }
  [[nodiscard]] bool pending() const noexcept { return state() == Status::State::pending; }
  [[nodiscard]] bool failed() const noexcept { return state() == Status::State::failed; }

  /// One of these is called, once. The caller keeps the object alive until it returns.
  void succeed() noexcept { resolve(Status::State::ready); }
  void fail(Failure failure) noexcept;

  /// The work must have failed. The failure then counts as looked at.
  [[nodiscard]] const Failure& failure() noexcept {
    observed_.store(true, std::memory_order_relaxed);
    return failure_;
  }

  /// The failure, which may be yet to come, has been passed on, so nobody need look at it here.
  void excuse() noexcept { observed_.store(true, std::memory_order_relaxed); }

  /// Returns false if the work is still pending at the deadline. Throws where BlockingWait does.
  bool wait_until(Deadline deadline);
  /// Returns false, and never calls the listener, if the work has already ended.
  bool listen(Listener& listener) noexcept;

 private:
  void resolve(Status::State state) noexcept;

  std::atomic<Status::State> state_{Status::State::pending};
  std::atomic<bool> observed_{false};
  Failure failure_;

  std::mutex mutex_;
  std::condition_variable resolved_;
  Listener* first_listener_ = nullptr;
  Listener* last_listener_ = nullptr;
};

}  // namespace sluice::detail
