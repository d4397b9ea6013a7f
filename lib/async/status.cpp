#include <sluice/async/status.hpp>

#include "async/cell.hpp"
#include "core/raise.hpp"

namespace sluice {

Status::Status(detail::Cell& cell) noexcept : cell_{&cell} { cell.follow(); }

Status::Status(const Status& other) noexcept : cell_{other.cell_} {
  if (cell_ != nullptr) cell_->follow();
}

Status::~Status() {
  if (cell_ != nullptr) cell_->unfollow();
}

detail::Cell& Status::cell() const {
  if (cell_ == nullptr) detail::raise(ErrorKind::invalid_use, "this Status is empty");
  return *cell_;
}

Status::State Status::state() const {
  const State state = cell().ask();
  if (state == State::failed) static_cast<void>(cell_->failure());
  return state;
}

void Status::wait() const { cell().wait_until(detail::never); }

bool Status::wait_for(std::chrono::nanoseconds timeout) const {
  return cell().wait_until(detail::deadline_after(timeout));
}

std::exception_ptr Status::error() const { return failed() ? cell_->failure().error : nullptr; }

std::string_view Status::producer() const {
  return failed() ? std::string_view{cell_->failure().producer} : std::string_view{};
}

std::string Status::message() const {
  const State now = state();
  if (now != State::failed) return now == State::ready ? "ready" : "pending";
  return producer().empty() ? describe(error()) : fmt::format("{}: {}", producer(), describe(error()));
}

bool Status::listen(detail::Listener& listener) const { return cell().listen(listener); }

}  // namespace sluice
