#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/async/detail/resolver.hpp>
#include <sluice/async/executor.hpp>

namespace sluice {

template <class T>
class Future;

namespace detail {

/// A task that posts itself when a future resolves.
class SLUICE_API Follower : public Task, private Listener {
 protected:
  /// Throws if `executor` is null.
  explicit Follower(std::shared_ptr<Executor> executor);
  ~Follower() = default;

  /// The task may have run, and be gone, by the time this returns.
  void follow(const Status& status) noexcept;

 private:
  void notify() noexcept override;

  std::shared_ptr<Executor> executor_;
};

/// Owns itself from `start` until it has run.
template <class T, class F>
class Continuation final : public Follower {
  static_assert(std::is_invocable_v<F&, const Future<T>&>, "a continuation takes `const Future<T>&`");
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, const Future<T>&>>;

 public:
  static Future<Result> start(const Future<T>& source, std::shared_ptr<Executor> executor, F function) {
    const Status status = source.status();
    auto* const self = new Continuation{source, std::move(executor), std::move(function)};
    Future<Result> result{passkey, typename Future<Result>::FutureBase{self->resolver_.shared_state()}};
    self->follow(status);
    return result;
  }

 private:
  Continuation(Future<T> source, std::shared_ptr<Executor> executor, F function)
      : Follower{std::move(executor)}, source_{std::move(source)}, function_{std::move(function)} {}
  ~Continuation() = default;

  void run() noexcept override {
    std::exception_ptr error;
    try {
      resolver_.emplace<Result>([this]() -> Result { return function_(std::as_const(source_)); });
    } catch (...) {
      error = std::current_exception();
    }
    // The closure and the input go first, so that whoever sees the result sees them released.
    const Status cause = source_.status();
    Resolver resolver = std::move(resolver_);
    delete this;
    if (error) {
      resolver.fail(std::move(error), cause);
    } else {
      resolver.succeed();
    }
  }

  Future<T> source_;
  F function_;
  Resolver resolver_{value_type<Result>};
};

template <class T>
class Awaiter final : public Follower {
 public:
  Awaiter(Future<T> future, std::shared_ptr<Executor> executor)
      : Follower{std::move(executor)}, future_{std::move(future)} {}

  // Even a ready future goes through the executor: the caller chose where to go on.
  [[nodiscard]] bool await_ready() const noexcept { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    follow(future_.status());
  }
  decltype(auto) await_resume() const { return future_.get(); }

 private:
  void run() noexcept override { coroutine_.resume(); }

  Future<T> future_;
  std::coroutine_handle<> coroutine_;
};

}  // namespace detail
}  // namespace sluice
