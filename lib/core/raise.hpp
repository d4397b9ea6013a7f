#pragma once

#include <exception>
#include <utility>

#include <fmt/core.h>

#include <sluice/core/error.hpp>

namespace sluice::detail {

/// Throws an Error with a formatted message.
template <class... Args>
[[noreturn]] void raise(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error{kind, fmt::format(format, std::forward<Args>(args)...)};
}

/// What `action` throws, or null. Building an error can itself run out of memory; that is then the error.
template <class Action>
std::exception_ptr caught(Action&& action) noexcept {
  try {
    std::forward<Action>(action)();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// Runs a clean-up whose failure nobody can receive.
template <class Action>
void or_report(Action&& action) noexcept {
  if (const std::exception_ptr error = caught(std::forward<Action>(action))) report(error);
}

/// The Error in `error`, or null if it holds another type. It lives as long as `error` does.
inline const Error* as_error(const std::exception_ptr& error) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const Error& ours) {
    return &ours;
  } catch (...) {
    return nullptr;
  }
}

inline bool is_kind(const std::exception_ptr& error, ErrorKind kind) noexcept {
  const Error* const ours = error ? as_error(error) : nullptr;
  return ours != nullptr && ours->kind() == kind;
}

inline bool is_cancellation(const std::exception_ptr& error) noexcept {
  return is_kind(error, ErrorKind::cancelled);
}

inline bool is_device_fault(const std::exception_ptr& error) noexcept {
  return is_kind(error, ErrorKind::device_fault);
}

}  // namespace sluice::detail
