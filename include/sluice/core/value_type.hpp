#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace sluice::detail {

/// What compiled code needs to know to store a user's value.
struct ValueType {
  std::size_t size;
  std::size_t alignment;
  const std::type_info* info;             ///< Of Named<T>.
  void (*destroy)(void* value) noexcept;  ///< Null if there is nothing to do.
  void (*move)(void* to, void* from);     ///< Null unless asked for through movable_type.
};

/// Stands for T in a `typeid`. That of a pointer to an incomplete type, such as cudaStream_t, would differ
/// from one source file to the next.
template <class T>
struct Named {};

template <class T>
void destroy_value(void* value) noexcept {
  std::destroy_at(static_cast<T*>(value));
}

template <class T>
void move_value(void* to, void* from) {
  ::new (to) T(std::move(*static_cast<T*>(from)));
}

template <class T>
inline constexpr ValueType value_type{sizeof(T), alignof(T), &typeid(Named<std::remove_cv_t<T>>),
                                      std::is_trivially_destructible_v<T> ? nullptr : &destroy_value<T>,
                                      nullptr};

template <>
inline constexpr ValueType value_type<void>{0, 1, &typeid(Named<void>), nullptr, nullptr};

template <class T>
inline constexpr ValueType movable_type{sizeof(T), alignof(T), value_type<T>.info, value_type<T>.destroy,
                                        &move_value<T>};

}  // namespace sluice::detail
