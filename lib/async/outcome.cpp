#include "async/outcome.hpp"

#include <utility>

#include "core/blocking.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

void report_unobserved(const Failure& failure) noexcept {
  const Error* ours = as_error(failure.error);
  const ErrorKind kind = ours != nullptr ? ours->kind() : ErrorKind::invalid_use;
  // One fault fails all that is pending, and once is enough to hear of it.
  static std::atomic<const Error*> last_fault{nullptr};
  if (kind == ErrorKind::cancelled ||
      (kind == ErrorKind::device_fault && last_fault.exchange(ours) == ours)) {
    return;
  }
  or_report([&] {
    try {
      std::rethrow_exception(failure.error);
    } catch (...) {
      std::throw_with_nested(
          Error{kind, fmt::format("nobody looked at a failed future: {}{}{}", failure.producer,
                                  failure.producer.empty() ? "" : ": ", describe(failure.error))});
    }
  });
}

/// The listeners that this thread has yet to tell. One of them may wait for what a later one makes, so a wait
/// tells the rest first.
struct Untold {
  Listener* next;
  Untold* outer;

  void tell() noexcept {
    while (next != nullptr) std::exchange(next, next->next_listener)->notify();
  }
};

thread_local constinit Untold* untold = nullptr;

}  // namespace

Failure::Failure(std::exception_ptr what, std::string_view where) noexcept : error{std::move(what)} {
  static_cast<void>(caught([&] { producer = where; }));
}

Outcome::~Outcome() {
  if (failed() && !observed_.load(std::memory_order_relaxed)) report_unobserved(failure_);
}

void Outcome::fail(Failure failure) noexcept {
  failure_ = std::move(failure);
  resolve(Status::State::failed);
}

void Outcome::resolve(Status::State state) noexcept {
  Untold listeners{nullptr, untold};
  {
    const std::scoped_lock lock{mutex_};
    state_.store(state, std::memory_order_release);
    listeners.next = first_listener_;
  }
  resolved_.notify_all();
  untold = &listeners;
  listeners.tell();
  untold = listeners.outer;
}

bool Outcome::listen(Listener& listener) noexcept {
  const std::scoped_lock lock{mutex_};
  if (!pending()) return false;
  listener.next_listener = nullptr;
  (first_listener_ == nullptr ? first_listener_ : last_listener_->next_listener) = &listener;
  last_listener_ = &listener;
  return true;
}

bool Outcome::wait_until(Deadline deadline) {
  for (Untold* rest = untold; rest != nullptr && pending() && !this_thread.retiring; rest = rest->outer) {
    rest->tell();
  }
  if (!pending()) return true;
  std::unique_lock lock{mutex_};
  return blocking_wait(resolved_, lock, [this] { return !pending(); }, Awaited::anything, deadline);
}

}  // namespace sluice::detail
