#include <utility>

#include <sluice/async/future.hpp>

#include "async/future_state.hpp"
#include "async/thread_pool.hpp"
#include "core/raise.hpp"

namespace sluice::detail {
namespace {

FutureState& unresolved(const Ref<Counted>& ref) {
  if (!ref) raise(ErrorKind::invalid_use, "this promise was moved from");
  auto& state = static_cast<FutureState&>(*ref);
  if (!state.outcome.pending()) raise(ErrorKind::invalid_use, "this promise is already resolved");
  return state;
}

}  // namespace

void FutureBase::refuse_empty() { raise(ErrorKind::invalid_use, "this Future is empty"); }

Status FutureBase::status() const { return Status{passkey, state_of(*this)}; }

const void* FutureBase::poll_value() const {
  FutureState& state = state_of(*this);
  if (state.ask() == Status::State::pending) return nullptr;
  if (state.outcome.failed()) std::rethrow_exception(state.outcome.failure().error);
  state.require_not_taken();
  return state.value.get();
}

const void* FutureBase::wait_value() const {
  state_of(*this).wait_until(never);
  return poll_value();
}

Resolver::Resolver(const ValueType& type) : state_{FutureState::make<FutureState>(type, nullptr)} {
  static_cast<FutureState&>(*state_).name = "a promise";
}

Resolver::~Resolver() {
  if (!state_ || !static_cast<FutureState&>(*state_).outcome.pending()) return;
  fail(caught([] { raise(ErrorKind::cancelled, "the promise was dropped unresolved"); }));
}

void* Resolver::storage() const { return unresolved(state_).value.get(); }

void Resolver::succeed() noexcept {
  // A continuation may destroy the promise.
  const Ref<FutureState> state{static_cast<FutureState*>(state_.get())};
  state->value.mark_constructed();
  state->published = true;
  state->outcome.succeed();
}

void Resolver::fail(std::exception_ptr error, const Status& cause) {
  const Ref<FutureState> state{&unresolved(state_)};
  if (!error) raise(ErrorKind::invalid_argument, "a promise cannot fail with a null exception");
  const std::string_view producer = cause.valid() && cause.error() == error ? cause.producer() : "";
  state->outcome.fail({std::move(error), producer});
}

Follower::Follower(std::shared_ptr<Executor> executor) : executor_{std::move(executor)} {
  if (!executor_) raise(ErrorKind::invalid_argument, "a continuation needs an executor");
}

void Follower::follow(const Status& status) noexcept {
  if (!status.listen(passkey, *this)) notify();
}

void Follower::notify() noexcept {
  // The task may be gone before `post` returns, and the executor must not go with it.
  post_and_release(std::move(executor_), *this);
}

}  // namespace sluice::detail
