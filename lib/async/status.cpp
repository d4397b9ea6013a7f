#include <sluice/async/status.hpp>

#include "async/future_state.hpp"
#include "core/raise.hpp"

namespace sluice {

Status::Status(detail::Passkey /*key*/, detail::FutureState& state) noexcept : state_{&state} {
  state.follow();
}

Status::Status(const Status& other) noexcept : state_{other.state_} {
  if (state_ != nullptr) state_->follow();
}

Status::~Status() {
  if (state_ != nullptr) state_->unfollow();
}

detail::FutureState& Status::shared_state() const {
  if (state_ == nullptr) detail::raise(ErrorKind::invalid_use, "this Status is empty");
  return *state_;
}

Status::State Status::state() const {
  const State state = shared_state().ask();
  if (state == State::failed) static_cast<void>(state_->outcome.failure());
  return state;
}

void Status::wait() const { shared_state().wait_until(detail::never); }

bool Status::wait_for(std::chrono::nanoseconds timeout) const {
  return shared_state().wait_until(detail::deadline_after(timeout));
}

std::exception_ptr Status::error() const { return failed() ? state_->outcome.failure().error : nullptr; }

std::string_view Status::producer() const {
  return failed() ? std::string_view{state_->outcome.failure().producer} : std::string_view{};
}

std::string Status::message() const {
  const State now = state();
  if (now != State::failed) return now == State::ready ? "ready" : "pending";
  return producer().empty() ? describe(error()) : fmt::format("{}: {}", producer(), describe(error()));
}

bool Status::listen(detail::Passkey /*key*/, detail::Listener& listener) const {
  return shared_state().ask() == State::pending && state_->outcome.listen(listener);
}

}  // namespace sluice
