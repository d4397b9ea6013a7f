#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/core/export.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {
namespace detail {

class FutureState;

/// `timeout` in nanoseconds, or the most that they hold. A plain conversion of `hours::max()` would overflow.
template <class Rep, class Period>
constexpr std::chrono::nanoseconds saturated(std::chrono::duration<Rep, Period> timeout) {
  using std::chrono::nanoseconds;
  const double count = std::chrono::duration<double, std::nano>{timeout}.count();
  if (count >= static_cast<double>(nanoseconds::max().count())) return nanoseconds::max();
  return nanoseconds{count > 0 ? static_cast<nanoseconds::rep>(count) : 0};
}

/// Told once, on the thread that resolves a future and under no lock.
class SLUICE_API Listener {
 public:
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  virtual void notify() noexcept = 0;

  Listener* next_listener = nullptr;

 protected:
  Listener() = default;
  ~Listener() = default;
};

}  // namespace detail

/// The state of a piece of work, which is first pending and then ready or failed for good. A copy is cheap,
/// and keeps no payload, closure, event or stream alive. Any threads may use copies, or one const Status, at
/// once. Every query on an empty Status throws.
class SLUICE_API Status {
 public:
  enum class State : std::uint8_t { pending, ready, failed };

  Status() = default;
  Status(detail::Passkey key, detail::FutureState& state) noexcept;
  Status(const Status& other) noexcept;
  Status(Status&& other) noexcept : state_{std::exchange(other.state_, nullptr)} {}
  Status& operator=(Status other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Status();

  [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

  /// These never block and make no CUDA call.
  [[nodiscard]] State state() const;
  [[nodiscard]] bool pending() const { return state() == State::pending; }
  [[nodiscard]] bool ready() const { return state() == State::ready; }
  [[nodiscard]] bool failed() const { return state() == State::failed; }

  /// Sleeps until the work has succeeded or failed. If the work is still pending, this throws where waiting
  /// is not allowed: on the completion watcher, in a forked child, and in a process that is exiting.
  void wait() const;
  /// As `wait`, but gives false if the work is still pending after `timeout`.
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout) const;
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return wait_for(detail::saturated(timeout));
  }

  /// The original exception if the work has failed, and otherwise null.
  [[nodiscard]] std::exception_ptr error() const;
  /// The name of the producer or scope in which the failure began, or an empty string if the failure began in
  /// neither or there is none. The view is valid as long as this Status lives.
  [[nodiscard]] std::string_view producer() const;
  /// "pending", "ready", or the producer's name and the error's message.
  [[nodiscard]] std::string message() const;

  /// If the work has already ended, this returns false and never calls the listener.
  [[nodiscard]] bool listen(detail::Passkey key, detail::Listener& listener) const;

 private:
  [[nodiscard]] detail::FutureState& shared_state() const;

  detail::FutureState* state_ = nullptr;
};

}  // namespace sluice
