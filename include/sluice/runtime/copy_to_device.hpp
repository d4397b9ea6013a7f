#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <deque>
#include <list>
#include <map>
#include <new>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <sluice/runtime/context.hpp>

namespace sluice {
namespace detail {

template <class T>
concept CopiesItself = requires(const T& value, Context& ctx) {
  { value.copy_to_device(ctx) } -> std::same_as<T>;
};

template <class T>
concept PlainValue = std::same_as<T, std::string> ||
                     (std::is_trivially_copyable_v<T> && std::copy_constructible<T> && !std::is_pointer_v<T>);

/// `possible` says whether a T can be copied to another device, and `make` does it.
template <class T>
struct DeviceCopy {
  static constexpr bool possible = AnyData<T> || CopiesItself<T> || PlainValue<T>;

  static T make([[maybe_unused]] Context& ctx, const T& value) {
    if constexpr (DeviceData<T> && Writable<T>) {
      return ctx.copy(value);
    } else if constexpr (DeviceData<T>) {
      return ctx.copy(value).share();
    } else if constexpr (AnyArray<T>) {
      const auto& buffer = ArrayAccess::buffer(value);
      using Pinned = std::remove_cvref_t<decltype(buffer)>;
      return ArrayAccess::make<T::rank>(DeviceCopy<Pinned>::make(ctx, buffer), ArrayAccess::layout(value));
    } else if constexpr (AnyBuffer<T>) {
      return T{passkey, Storage{storage_of(value)}};
    } else if constexpr (CopiesItself<T>) {
      return value.copy_to_device(ctx);
    } else {
      return value;
    }
  }
};

template <class Range, class Element = typename Range::value_type>
struct RangeCopy {
  static constexpr bool possible = DeviceCopy<Element>::possible;

  static Range make(Context& ctx, const Range& range) {
    Range copied;
    if constexpr (std::is_same_v<Range, std::vector<Element>>) copied.reserve(range.size());
    for (const Element& element : range) copied.emplace_back(DeviceCopy<Element>::make(ctx, element));
    return copied;
  }
};

template <class Map, class Mapped = typename Map::mapped_type>
struct MapCopy {
  static constexpr bool possible = PlainValue<typename Map::key_type> && DeviceCopy<Mapped>::possible;

  static Map make(Context& ctx, const Map& map) {
    Map copied;
    for (const auto& [key, mapped] : map) copied.emplace(key, DeviceCopy<Mapped>::make(ctx, mapped));
    return copied;
  }
};

template <class Tuple, class... Members>
struct TupleCopy {
  static constexpr bool possible = (DeviceCopy<Members>::possible && ...);

  static Tuple make(Context& ctx, const Tuple& tuple) {
    const auto copy_all = [&]<class... Each>(const Each&... each) {
      return Tuple{DeviceCopy<Each>::make(ctx, each)...};
    };
    return std::apply(copy_all, tuple);
  }
};

// clang-format off
template <class T> struct DeviceCopy<std::vector<T>> : RangeCopy<std::vector<T>> {};
template <class T> struct DeviceCopy<std::deque<T>> : RangeCopy<std::deque<T>> {};
template <class T> struct DeviceCopy<std::list<T>> : RangeCopy<std::list<T>> {};
template <class K, class T> struct DeviceCopy<std::map<K, T>> : MapCopy<std::map<K, T>> {};
template <class K, class T> struct DeviceCopy<std::unordered_map<K, T>> : MapCopy<std::unordered_map<K, T>> {};
template <class A, class B> struct DeviceCopy<std::pair<A, B>> : TupleCopy<std::pair<A, B>, A, B> {};
template <class... Ts> struct DeviceCopy<std::tuple<Ts...>> : TupleCopy<std::tuple<Ts...>, Ts...> {};
// clang-format on

template <class T, std::size_t Size>
  requires(!PlainValue<T>)
struct DeviceCopy<std::array<T, Size>> {
  static constexpr bool possible =
      DeviceCopy<T>::possible && std::default_initializable<T> && std::movable<T>;

  static std::array<T, Size> make(Context& ctx, const std::array<T, Size>& array) {
    std::array<T, Size> copied{};
    for (std::size_t i = 0; const T& element : array) copied[i++] = DeviceCopy<T>::make(ctx, element);
    return copied;
  }
};

template <class T>
struct DeviceCopy<std::optional<T>> {
  static constexpr bool possible = DeviceCopy<T>::possible;

  static std::optional<T> make(Context& ctx, const std::optional<T>& optional) {
    if (!optional) return std::nullopt;
    return std::optional<T>{std::in_place, DeviceCopy<T>::make(ctx, *optional)};
  }
};

/// Constructs, at `to`, a copy on the scope's device. It is null for a type that has none.
using DeviceCopier = void (*)(Context& ctx, void* to, const void* from);

template <class T>
constexpr DeviceCopier device_copier() noexcept {
  if constexpr (DeviceCopy<T>::possible) {
    return [](Context& ctx, void* to, const void* from) {
      ::new (to) T(DeviceCopy<T>::make(ctx, *static_cast<const T*>(from)));
    };
  } else {
    return nullptr;
  }
}

}  // namespace detail

/// Queues a copy of a whole value to the scope's device, as Context::copy does for one buffer. It opens
/// vectors, deques, lists, arrays, maps, pairs, tuples and optionals. Pinned buffers are shared with `value`,
/// since every device can reach them. A type of your own that holds buffers takes part through a member:
///
///     Pair copy_to_device(sluice::Context& ctx) const { return {ctx.copy(left), ctx.copy(right), rate}; }
template <class T>
[[nodiscard]] T copy_to_device(Context& ctx, const T& value) {
  static_assert(detail::DeviceCopy<T>::possible,
                "give this type a member T copy_to_device(sluice::Context&) const");
  return detail::DeviceCopy<T>::make(ctx, value);
}

}  // namespace sluice
