#include <utility>

#include <sluice/async/future.hpp>

#include "async/cell.hpp"
#include "async/thread_pool.hpp"
#include "core/raise.hpp"

namespace sluice::detail {
namespace {

Cell& unresolved(const Ref<Counted>& ref) {
  if (!ref) raise(ErrorKind::invalid_use, "this promise was moved from");
  auto& cell = static_cast<Cell&>(*ref);
  if (cell.state() != Status::State::pending)
    raise(ErrorKind::invalid_use, "this promise is already resolved");
  return cell;
}

}  // namespace

void FutureBase::refuse_empty() { raise(ErrorKind::invalid_use, "this Future is empty"); }

Status FutureBase::status() const { return Status{cell_of(*this)}; }

const void* FutureBase::poll_value() const {
  Cell& cell = cell_of(*this);
  const Status::State state = cell.ask();
  if (state == Status::State::pending) return nullptr;
  if (state == Status::State::failed) std::rethrow_exception(cell.failure().error);
  cell.require_not_taken();
  return cell.value();
}

const void* FutureBase::wait_value() const {
  cell_of(*this).wait_until(never);
  return poll_value();
}

Resolver::Resolver(const ValueType& type) : cell_{Cell::make<Cell>(type, nullptr)} {
  static_cast<Cell&>(*cell_).name = "a promise";
}

Resolver::~Resolver() {
  if (!cell_ || static_cast<Cell&>(*cell_).state() != Status::State::pending) return;
  fail(caught([] { raise(ErrorKind::cancelled, "the promise was dropped unresolved"); }));
}

void* Resolver::storage() const { return unresolved(cell_).value(); }

void Resolver::succeed() noexcept {
  // A continuation may destroy the promise.
  const Ref<Cell> cell{static_cast<Cell*>(cell_.get())};
  cell->value_constructed();
  cell->publish({});
  cell->succeed();
}

void Resolver::fail(std::exception_ptr error, const Status& cause) {
  const Ref<Cell> cell{&unresolved(cell_)};
  if (!error) raise(ErrorKind::invalid_argument, "a promise cannot fail with a null exception");
  const std::string_view producer = cause.valid() && cause.error() == error ? cause.producer() : "";
  cell->fail({std::move(error), producer});
}

Follower::Follower(std::shared_ptr<Executor> executor) : executor_{std::move(executor)} {
  if (!executor_) raise(ErrorKind::invalid_argument, "a continuation needs an executor");
}

void Follower::follow(const Status& status) noexcept {
  if (!status.listen(*this)) notify();
}

void Follower::notify() noexcept {
  // The task may be gone before `post` returns, and the executor must not go with it.
  post_and_release(std::move(executor_), *this);
}

}  // namespace sluice::detail
