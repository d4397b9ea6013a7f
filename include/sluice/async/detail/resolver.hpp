#pragma once

#include <exception>
#include <new>
#include <type_traits>
#include <utility>

#include <sluice/async/status.hpp>
#include <sluice/core/counted.hpp>
#include <sluice/core/value_type.hpp>

namespace sluice::detail {

/// The writing end of a future that host code resolves. Dropped unused, it fails that future.
class SLUICE_API Resolver {
 public:
  explicit Resolver(const ValueType& type);
  Resolver(Resolver&& other) noexcept = default;
  Resolver& operator=(Resolver other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Resolver();

  [[nodiscard]] const Ref<Counted>& shared_state() const noexcept { return state_; }

  /// Builds the value from what `make` returns; `succeed` then shows it.
  template <class T, class Make>
  void emplace(Make&& make) {
    [[maybe_unused]] void* const room = storage();
    if constexpr (std::is_void_v<T>) {
      std::forward<Make>(make)();
    } else {
      ::new (room) T(std::forward<Make>(make)());
    }
  }

  void succeed() noexcept;
  /// If `error` is the failure of `cause`, the producer's name comes along.
  void fail(std::exception_ptr error, const Status& cause = {});

 private:
  /// Throws if the future is already resolved.
  [[nodiscard]] void* storage() const;

  Ref<Counted> state_;
};

}  // namespace sluice::detail
