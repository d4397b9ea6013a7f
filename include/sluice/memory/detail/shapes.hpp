#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/memory/buffer.hpp>

namespace sluice {

class Parts;

/// How the traversal of nested values tells types apart. A class derived from a standard one has its shape.
namespace detail::shape {

template <class... Ts>
struct List {};

// Declared only, to find a standard base and the types that it holds.
template <class... Ts>
List<Ts...> alternatives(const std::variant<Ts...>&);
template <class T>
List<T> contents(const std::optional<T>&);
template <class... Ts>
List<Ts...> members(const std::tuple<Ts...>&);
template <class A, class B>
List<A, B> members(const std::pair<A, B>&);
template <class T, class Deleter>
T* uniquely_owned(const std::unique_ptr<T, Deleter>&);
template <class T>
T* shared(const std::shared_ptr<T>&);
template <class T>
T* shared(const std::weak_ptr<T>&);
template <class T>
T* referred(const std::reference_wrapper<T>&);

template <class T>
concept MemberHook = requires(T& value, Parts& parts) { value.visit_parts(parts); };
template <class T>
concept FreeHook = requires(T& value, Parts& parts) { visit_parts(value, parts); };
template <class T>
concept Hooked = MemberHook<T> || FreeHook<T>;

template <class T>
concept Variant = requires(T& value) { shape::alternatives(value); };
template <class T>
concept Optional = requires(T& value) { shape::contents(value); };
template <class T>
concept Tuple = requires(T& value) { shape::members(value); };
template <class T>
concept Unique = requires(T& value) { shape::uniquely_owned(value); };
template <class T>
concept Shared = requires(T& value) { shape::shared(value); };
template <class T>
concept Reference = requires(T& value) { shape::referred(value); };
template <class T>
concept Pointer = std::is_pointer_v<T> || Unique<T> || Shared<T> || Reference<T>;
template <class T>
concept Range = requires(T& value) { std::begin(value) != std::end(value); };
/// A stack or a queue.
template <class T>
concept Adaptor = requires(T& value) {
  typename T::container_type;
  value.pop();
};
template <class T>
concept Complete = std::is_object_v<T> && requires { sizeof(T); };

template <class T, int Depth = 8>
constexpr bool plain();

template <int Depth, class... Ts>
constexpr bool all_plain(List<Ts...> /*types*/) {
  return (plain<std::remove_cvref_t<Ts>, Depth>() && ...);
}

/// Whether no value of the type can lead to a buffer, so that it need not be looked at. A type that contains
/// itself runs out of `Depth`, and is looked at.
template <class T, int Depth>
constexpr bool plain() {
  if constexpr (!Complete<T>) {
    return true;
  } else if constexpr (Depth == 0 || Hooked<T> || AnyBuffer<T> || Unique<T> || Shared<T> || Reference<T>) {
    return false;
  } else if constexpr (std::is_pointer_v<T>) {
    return plain<std::remove_cv_t<std::remove_pointer_t<T>>, Depth - 1>();
  } else if constexpr (Variant<T>) {
    return all_plain<Depth - 1>(decltype(shape::alternatives(std::declval<T&>())){});
  } else if constexpr (Optional<T>) {
    return all_plain<Depth - 1>(decltype(shape::contents(std::declval<T&>())){});
  } else if constexpr (Tuple<T>) {
    return all_plain<Depth - 1>(decltype(shape::members(std::declval<T&>())){});
  } else if constexpr (Range<T>) {
    using Element = std::iter_value_t<decltype(std::begin(std::declval<T&>()))>;
    return std::is_same_v<Element, T> || plain<Element, Depth - 1>();  // A path's elements are paths.
  } else {
    return std::is_trivially_destructible_v<T>;  // What owns a buffer has a destructor.
  }
}

/// The container inside a stack or a queue.
template <class T>
auto& adapted(T& adaptor) {
  using Closed = std::remove_const_t<T>;
  struct Opened : Closed {
    using Closed::c;
  };
  return adaptor.*&Opened::c;
}

}  // namespace detail::shape
}  // namespace sluice
