#pragma once

#include <array>
#include <concepts>
#include <cstring>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/memory/array.hpp>

namespace sluice::detail {

/// How replay copies and compares a product: device memory, or a plain value.
struct ReplayType {
  /// Null for a plain value.
  Storage& (*storage)(void* value);
  /// Constructs a copy. That of device memory has the same shape, but lies over `storage`.
  void (*copy)(void* to, const void* from, Storage&& storage);
  /// Device memory is the same if its shape is.
  bool (*same)(const void* a, const void* b);
};

template <class T>
struct DeviceProduct {
  static Storage& storage(void* value) {
    if constexpr (AnyArray<T>) {
      return storage_of(ArrayAccess::buffer(*static_cast<T*>(value)));
    } else {
      return storage_of(*static_cast<T*>(value));
    }
  }
  static void copy(void* to, [[maybe_unused]] const void* from, Storage&& storage) {
    if constexpr (AnyArray<T>) {
      const T& array = *static_cast<const T*>(from);
      using B = std::remove_cvref_t<decltype(ArrayAccess::buffer(array))>;
      ::new (to) T(ArrayAccess::make<T::rank>(B{passkey, std::move(storage)}, ArrayAccess::layout(array)));
    } else {
      ::new (to) T(passkey, std::move(storage));
    }
  }
  static bool same(const void* a, const void* b) {
    const T& one = *static_cast<const T*>(a);
    const T& other = *static_cast<const T*>(b);
    if constexpr (AnyArray<T>) {
      return one.shape() == other.shape() && one.strides() == other.strides() &&
             ArrayAccess::buffer(one).size() == ArrayAccess::buffer(other).size();
    } else {
      return one.size() == other.size();
    }
  }
  static constexpr ReplayType type{&storage, &copy, &same};
};

template <class T>
inline constexpr bool is_number_list = std::is_same_v<T, std::string>;
template <class T>
inline constexpr bool is_number_list<std::vector<T>> = std::is_arithmetic_v<T>;

/// Whether a T is a pointer or a view, or is a standard wrapper of one.
template <class T>
inline constexpr bool points_elsewhere = std::is_pointer_v<T>;
template <class T>
inline constexpr bool points_elsewhere<const T> = points_elsewhere<T>;
template <class Char, class Traits>
inline constexpr bool points_elsewhere<std::basic_string_view<Char, Traits>> = true;
template <class T, std::size_t N>
inline constexpr bool points_elsewhere<std::span<T, N>> = true;
template <class T, std::size_t N>
inline constexpr bool points_elsewhere<std::array<T, N>> = points_elsewhere<T>;
template <template <class...> class Wrapper, class... Parts>
inline constexpr bool points_elsewhere<Wrapper<Parts...>> = (points_elsewhere<Parts> || ...);

/// A value that owns no buffer, and whose copy stays equal to it. What a pointer points to could change.
template <class T>
concept ComparableValue =
    is_number_list<T> || (std::is_trivially_copyable_v<T> && std::is_copy_constructible_v<T> &&
                          !points_elsewhere<T> && requires(const T& value) {
                            { value == value } -> std::convertible_to<bool>;
                          });

template <class T>
struct PlainProduct {
  static void copy(void* to, const void* from, Storage&& /*storage*/) {
    ::new (to) T(*static_cast<const T*>(from));
  }
  // A standard template may declare an `==` that does not compile. Its bytes serve as well, except that
  // padding can make equal values look different. Bytes also tell -0.0 from 0.0.
  static bool same(const void* a, const void* b) {
    if constexpr (is_number_list<T> && !std::is_same_v<T, std::vector<bool>>) {
      const T& one = *static_cast<const T*>(a);
      const T& other = *static_cast<const T*>(b);
      return one.size() == other.size() &&
             (one.empty() || std::memcmp(one.data(), other.data(), one.size() * sizeof one[0]) == 0);
    } else if constexpr (is_number_list<T> ||
                         (std::is_aggregate_v<T> && !requires { typename T::value_type; })) {
      return *static_cast<const T*>(a) == *static_cast<const T*>(b);
    } else {
      return std::memcmp(a, b, sizeof(T)) == 0;
    }
  }
  static constexpr ReplayType type{nullptr, &copy, &same};
};

/// Null if replay cannot carry a T.
template <class T>
constexpr const ReplayType* replay_type() {
  if constexpr (DeviceData<T>) {
    return &DeviceProduct<T>::type;
  } else if constexpr (ComparableValue<T>) {
    return &PlainProduct<T>::type;
  } else {
    return nullptr;
  }
}

}  // namespace sluice::detail
