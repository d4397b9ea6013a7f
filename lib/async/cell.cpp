#include "async/cell.hpp"

#include <utility>

#include "core/blocking.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

// Stands at the head of a resolved cell's list.
Listener* closed_list() noexcept { return reinterpret_cast<Listener*>(alignof(Listener)); }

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

[[gnu::noinline]] void Cell::drop_failure() noexcept {
  if (!observed_.load(std::memory_order_relaxed)) report_unobserved(outcome_.failure);
  outcome_.failure.~Failure();
}

void Cell::dispose() noexcept {
  if (state() == Status::State::failed) drop_failure();
  if (origin_.mark.stream != nullptr) origin_.mark.stream->release();
  CellCache* const cache = cache_;
  this->~Cell();
  if (cache != nullptr) {
    cache->put(this);
  } else {
    ::operator delete(this);
  }
}

void Cell::allocate_value(const ValueType& type) {
  value_ = ::operator new(type.size, std::align_val_t{type.alignment});
  own_alignment_ = static_cast<std::uint32_t>(type.alignment);
  destroy_ = type.destroy;
}

void Cell::unreferenced() noexcept {
  if (origin_.mark.stream != nullptr) origin_.mark.stream->claim.give_up(origin_.mark.position);
  destroy_value();
  if (own_alignment_ != 0) ::operator delete(value_, std::align_val_t{own_alignment_});
  unfollow();
}

void Cell::fail(Failure failure) noexcept {
  ::new (&outcome_.failure) Failure{std::move(failure)};
  resolve(Status::State::failed);
}

void Cell::announce(std::uint32_t interest) noexcept {
  if ((interest & has_sleepers) != 0) futex_wake_all(state_);
  if ((interest & has_listeners) == 0) return;
  Listener* oldest = nullptr;
  for (Listener* listener = listeners_.exchange(closed_list(), std::memory_order_acq_rel);
       listener != nullptr;) {
    Listener* const next = std::exchange(listener->next_listener, oldest);
    oldest = std::exchange(listener, next);
  }
  while (oldest != nullptr) std::exchange(oldest, oldest->next_listener)->notify();
}

bool Cell::listen(Listener& listener) noexcept {
  if (ask() != Status::State::pending || (state_.fetch_or(has_listeners) & outcome_mask) != 0) return false;
  Listener* head = listeners_.load(std::memory_order_acquire);
  do {
    if (head == closed_list()) return false;
    listener.next_listener = head;
  } while (!listeners_.compare_exchange_weak(head, &listener, std::memory_order_acq_rel));
  return true;
}

bool Cell::wait_until(Deadline deadline) {
  if (ask() != Status::State::pending) return true;
  run_parked_tasks();
  if (state() != Status::State::pending) return true;
  if (deadline != never && std::chrono::steady_clock::now() >= deadline) return false;
  const BlockingWait blocking;
  if (deadline == never) changes_soon(state_, 0);
  while (true) {
    const std::uint32_t word = state_.fetch_or(has_sleepers, std::memory_order_acquire) | has_sleepers;
    if ((word & outcome_mask) != 0) return true;
    if (!futex_wait(state_, word, deadline)) return state() != Status::State::pending;
  }
}

void Cell::refuse_taken() {
  readers_.store(taken, std::memory_order_relaxed);
  raise(ErrorKind::invalid_use, "the product of '{}' was taken for in-place work, and cannot be read again",
        name);
}

void Cell::take() {
  int none = 0;
  if (readers_.compare_exchange_strong(none, taken, std::memory_order_acq_rel)) return;
  require_not_taken();
  raise(ErrorKind::invalid_use, "cannot take the product of '{}' while an open scope is reading it", name);
}

}  // namespace sluice::detail
