#include "async/cell.hpp"

#include <climits>
#include <ctime>
#include <utility>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

// Stands at the head of a resolved cell's list.
Listener* closed_list() noexcept { return reinterpret_cast<Listener*>(alignof(Listener)); }

// std::atomic::wait has no timeout, and a condition variable would triple the size of every future.
void futex(std::atomic<std::uint32_t>& word, int operation, std::uint32_t value, const timespec* timeout) {
  syscall(SYS_futex, &word, operation, value, timeout, nullptr, 0);
}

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

}  // namespace

Failure::Failure(std::exception_ptr what, std::string_view where) noexcept : error{std::move(what)} {
  static_cast<void>(caught([&] { producer = where; }));
}

Cell::~Cell() {
  if (failure_.error && !observed_.load(std::memory_order_relaxed)) report_unobserved(failure_);
}

void Cell::allocate_value(const ValueType& type) {
  value_ = ::operator new(type.size, std::align_val_t{type.alignment});
  own_alignment_ = static_cast<std::uint32_t>(type.alignment);
  destroy_ = type.destroy;
}

void Cell::destroy_value() noexcept {
  if (std::exchange(has_value_, false) && destroy_ != nullptr) destroy_(value_);
}

void Cell::unreferenced() noexcept {
  if (stream_) stream_->claim.give_up(origin_.mark.position);
  stream_ = {};
  destroy_value();
  if (own_alignment_ != 0) ::operator delete(value_, std::align_val_t{own_alignment_});
  unfollow();
}

void Cell::fail(Failure failure) noexcept {
  failure_ = std::move(failure);
  resolve(Status::State::failed);
}

void Cell::resolve(Status::State outcome) noexcept {
  if ((state_.exchange(static_cast<std::uint32_t>(outcome), std::memory_order_acq_rel) & sleeper_bit) != 0) {
    futex(state_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr);
  }
  Listener* oldest = nullptr;
  for (Listener* listener = listeners_.exchange(closed_list(), std::memory_order_acq_rel);
       listener != nullptr;) {
    Listener* const next = std::exchange(listener->next_listener, oldest);
    oldest = std::exchange(listener, next);
  }
  while (oldest != nullptr) std::exchange(oldest, oldest->next_listener)->notify();
}

bool Cell::listen(Listener& listener) noexcept {
  Listener* head = listeners_.load(std::memory_order_acquire);
  do {
    if (head == closed_list() || state() != Status::State::pending) return false;
    listener.next_listener = head;
  } while (!listeners_.compare_exchange_weak(head, &listener, std::memory_order_acq_rel));
  return true;
}

bool Cell::wait_until(std::chrono::steady_clock::time_point deadline) {
  using Clock = std::chrono::steady_clock;
  if (state() != Status::State::pending) return true;
  const bool forever = deadline == Clock::time_point::max();
  if (!forever && Clock::now() >= deadline) return false;
  const BlockingWait blocking;
  while (state_.fetch_or(sleeper_bit, std::memory_order_acquire) % sleeper_bit == 0) {
    const std::chrono::nanoseconds left = deadline - Clock::now();
    if (left.count() <= 0) return false;
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    futex(state_, FUTEX_WAIT_PRIVATE, sleeper_bit, forever ? nullptr : &timeout);
  }
  return true;
}

void Cell::require_not_taken() const {
  if (readers_.load(std::memory_order_acquire) < 0) {
    raise(ErrorKind::invalid_use, "the product of '{}' was taken for in-place work, and cannot be read again",
          name);
  }
}

void Cell::begin_read() {
  if (readers_.fetch_add(1, std::memory_order_acq_rel) >= 0) return;
  end_read();
  require_not_taken();
}

void Cell::take() {
  int none = 0;
  if (readers_.compare_exchange_strong(none, taken, std::memory_order_acq_rel)) return;
  require_not_taken();
  raise(ErrorKind::invalid_use, "cannot take the product of '{}' while an open scope is reading it", name);
}

}  // namespace sluice::detail
