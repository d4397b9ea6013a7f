#pragma once

#include <atomic>
#include <type_traits>

namespace sluice::detail {

/// Raises `most` to `value`, unless it is that high already.
template <class T>
void raise_to(std::atomic<T>& most, std::type_identity_t<T> value) noexcept {
  for (T known = most; known < value && !most.compare_exchange_weak(known, value);) {
  }
}

}  // namespace sluice::detail
