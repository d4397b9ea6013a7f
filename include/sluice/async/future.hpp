#pragma once

#include <chrono>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/async/executor.hpp>
#include <sluice/async/status.hpp>
#include <sluice/core/counted.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {

template <class T>
class Future;

namespace detail {

template <class T, class F>
class Continuation;
template <class T>
class Awaiter;

/// What every Future can do, whatever its type.
class SLUICE_API FutureBase {
 public:
  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(state_); }

  /// A handle that follows this work and keeps no memory alive.
  [[nodiscard]] Status status() const;

  /// See Status::wait and Status::wait_for. Neither rethrows a failure.
  void wait() const { status().wait(); }
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout) const { return status().wait_for(timeout); }
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return status().wait_for(timeout);
  }

  FutureBase() = default;
  explicit FutureBase(Ref<Counted> state) noexcept : state_{std::move(state)} {}

 protected:
  /// Null while pending.
  [[nodiscard]] const void* poll_value() const;
  [[nodiscard]] const void* wait_value() const;

 private:
  friend FutureState& state_of(const FutureBase& future);

  [[noreturn]] static void refuse_empty();

  Ref<Counted> state_;
};

}  // namespace detail

/// A product: a value, the stream that makes it, and its Status. Copies share the value, which lives until
/// the last copy is gone and the last scope that read it has ended on the device. Its destructor may
/// therefore run on the completion watcher, and should be quick. Dropping a future never blocks.
///
/// Any threads may use copies, or one const Future, at once. Every use of an empty Future throws. To queue
/// device work on the value, read it with Context::get.
template <class T>
class Future : public detail::FutureBase {
 public:
  Future() = default;
  Future(detail::Passkey /*key*/, FutureBase base) noexcept : FutureBase{std::move(base)} {}

  /// Returns a pointer to the value, or null while the work is pending. For Future<void> it returns whether
  /// the work is ready. It never blocks. It rethrows a failure, and throws if a scope has taken the product.
  [[nodiscard]] auto poll() const& {
    if constexpr (std::is_void_v<T>) {
      return poll_value() != nullptr;
    } else {
      return static_cast<const T*>(poll_value());
    }
  }

  /// The pointer would outlive a temporary's value.
  void poll() const&&
    requires(!std::is_void_v<T>)
  = delete;

  /// Waits, and then returns a const reference to the value or rethrows the failure. The reference is valid
  /// while this future lives, which for a temporary is only until the end of the expression. This also throws
  /// where `poll` or Status::wait would.
  decltype(auto) get() const {
    if constexpr (std::is_void_v<T>) {
      static_cast<void>(wait_value());
    } else {
      return *static_cast<const T*>(wait_value());
    }
  }

  /// Calls `function(const Future<T>&)` once on `executor`, when this future is ready or has failed. What
  /// it returns or throws goes into the future that this gives. Never blocks.
  template <class F>
  auto then(std::shared_ptr<Executor> executor, F function) const {
    return detail::Continuation<T, F>::start(*this, std::move(executor), std::move(function));
  }

  /// `co_await future.on(executor)` resumes on `executor` and gives what `get` would.
  [[nodiscard]] detail::Awaiter<T> on(std::shared_ptr<Executor> executor) const {
    return {*this, std::move(executor)};
  }

  /// A plain `co_await` resumes as inline_executor() would.
  detail::Awaiter<T> operator co_await() const { return on(inline_executor()); }
};

}  // namespace sluice

// The definitions that `then` and `on` need.
#include <sluice/async/detail/continuation.hpp>
