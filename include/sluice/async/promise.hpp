#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <sluice/async/detail/resolver.hpp>
#include <sluice/async/future.hpp>

namespace sluice {

/// Resolves a Future from host code. It is move-only, for one thread at a time, and shares the value. A
/// promise dropped unresolved fails its future as cancelled. Resolving never blocks, but runs inline
/// continuations; doing it twice throws.
template <class T>
class Promise {
 public:
  [[nodiscard]] Future<T> future() const {
    return Future<T>{detail::passkey, detail::FutureBase{resolver_.shared_state()}};
  }

  /// Builds the value from `args`. If that throws, the promise is still unresolved.
  template <class... Args>
    requires(std::is_void_v<T> ? sizeof...(Args) == 0 : std::is_constructible_v<T, Args...>)
  void set_value(Args&&... args) {
    resolver_.emplace<T>([&] {
      if constexpr (!std::is_void_v<T>) return T(std::forward<Args>(args)...);
    });
    resolver_.succeed();
  }

  void set_exception(std::exception_ptr error) { resolver_.fail(std::move(error)); }

 private:
  detail::Resolver resolver_{detail::value_type<T>};
};

}  // namespace sluice
