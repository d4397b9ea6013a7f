#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include <sluice/core/value_type.hpp>
#include <sluice/memory/detail/replay_type.hpp>
#include <sluice/memory/detail/shapes.hpp>

/// \file
/// Finds the buffers that a product owns by value, which it can give up before its destructor runs. Unlike
/// the traversal of nested values, this follows no pointer, and opens only the exact standard types and the
/// types that have opted in.

namespace sluice::detail {

/// Is shown each buffer that a value owns.
class SLUICE_API OwnedBufferVisitor {
 public:
  virtual void visit(Storage& storage) noexcept = 0;
  /// Calls the hook of a type that has opted in.
  void open(void* object, void (*hook)(void* object, Parts& parts));

 protected:
  ~OwnedBufferVisitor() = default;
};

template <class T>
concept OptedIn = requires { requires T::owns_its_buffers; };

/// `has_buffers` says whether a T may own buffers by value, and `visit` finds them. `passive` says that its
/// destructor does nothing that a program could be waiting for.
template <class T>
struct Owned {
  static constexpr bool has_buffers = OptedIn<T> && !std::is_const_v<T>;
  static constexpr bool passive = has_buffers || std::is_trivially_destructible_v<T>;

  static void visit(T& value, OwnedBufferVisitor& visitor) {
    static_assert(shape::Hooked<T>, "a type with owns_its_buffers shows them in a visit_parts hook");
    visitor.open(std::addressof(value), [](void* erased, Parts& parts) {
      if constexpr (shape::MemberHook<T>) {
        static_cast<T*>(erased)->visit_parts(parts);
      } else {
        visit_parts(*static_cast<T*>(erased), parts);
      }
    });
  }
};

template <class T>
void visit_owned([[maybe_unused]] T& value, [[maybe_unused]] OwnedBufferVisitor& visitor) {
  if constexpr (Owned<T>::has_buffers) Owned<T>::visit(value, visitor);
}

struct OwnedBuffer {
  static constexpr bool has_buffers = true;
  static constexpr bool passive = true;
  static void visit(auto& buffer, OwnedBufferVisitor& visitor) { visitor.visit(storage_of(buffer)); }
};

template <class... Members>
struct OwnedMembers {
  static constexpr bool has_buffers = (Owned<Members>::has_buffers || ...);
  static constexpr bool passive = (Owned<Members>::passive && ...);
};

template <class Element>
struct OwnedRange : OwnedMembers<Element> {
  static void visit(auto& range, OwnedBufferVisitor& visitor) {
    for (auto& element : range) visit_owned(element, visitor);
  }
};

template <class... Members>
struct OwnedTuple : OwnedMembers<Members...> {
  static void visit(auto& tuple, OwnedBufferVisitor& visitor) {
    // A member that is a reference is not owned.
    const auto visit_all = [&](auto&... member) {
      ((Owned<Members>::has_buffers ? visit_owned(member, visitor) : void()), ...);
    };
    std::apply(visit_all, tuple);
  }
};

// clang-format off
template <class T, Space Where> struct Owned<BasicBuffer<T, Where>> : OwnedBuffer {};
template <class T, Space Where> struct Owned<BasicSharedBuffer<T, Where>> : OwnedBuffer {};
template <class T, std::size_t Size> struct Owned<T[Size]> : OwnedRange<T> {};
template <class T, std::size_t Size> struct Owned<std::array<T, Size>> : OwnedRange<T> {};
template <class T> struct Owned<std::vector<T>> : OwnedRange<T> {};
template <class T> struct Owned<std::deque<T>> : OwnedRange<T> {};
template <class T> struct Owned<std::list<T>> : OwnedRange<T> {};
template <class T> struct Owned<std::forward_list<T>> : OwnedRange<T> {};
template <class K, class T, class Less> struct Owned<std::map<K, T, Less>> : OwnedRange<std::pair<const K, T>> {};
template <class K, class T, class Less> struct Owned<std::multimap<K, T, Less>> : OwnedRange<std::pair<const K, T>> {};
template <class K, class T, class Hash, class Equal>
struct Owned<std::unordered_map<K, T, Hash, Equal>> : OwnedRange<std::pair<const K, T>> {};
template <class A, class B> struct Owned<std::pair<A, B>> : OwnedTuple<A, B> {};
template <class... Ts> struct Owned<std::tuple<Ts...>> : OwnedTuple<Ts...> {};
template <> struct Owned<std::string> : OwnedMembers<> {};
template <> struct Owned<const std::string> : OwnedMembers<> {};
template <> struct Owned<void> : OwnedMembers<> {};
// clang-format on

template <class T>
struct Owned<std::optional<T>> : OwnedMembers<T> {
  static void visit(std::optional<T>& optional, OwnedBufferVisitor& visitor) {
    if (optional) visit_owned(*optional, visitor);
  }
};

template <class... Ts>
struct Owned<std::variant<Ts...>> : OwnedMembers<Ts...> {
  static void visit(std::variant<Ts...>& variant, OwnedBufferVisitor& visitor) {
    if (!variant.valueless_by_exception())
      std::visit([&](auto& held) { visit_owned(held, visitor); }, variant);
  }
};

/// What compiled code needs to know of a product's type.
struct ProductType : ValueType {
  [[nodiscard]] bool may_hold_memory() const noexcept { return visit_buffers != nullptr || !passive; }

  /// Null if the type owns no buffers by value.
  void (*visit_buffers)(void* value, OwnedBufferVisitor& visitor);
  bool passive;
  const ReplayType* replay;  ///< Null unless a replayable producer's port can carry the type.
};

template <class T>
constexpr ProductType describe_product(const ValueType& type, const ReplayType* replay = nullptr) {
  if constexpr (Owned<T>::has_buffers) {
    return {type,
            [](void* value, OwnedBufferVisitor& visitor) { visit_owned(*static_cast<T*>(value), visitor); },
            Owned<T>::passive, replay};
  } else {
    return {type, nullptr, Owned<T>::passive, replay};
  }
}

template <class T>
inline constexpr ProductType product_type = describe_product<T>(value_type<T>);
template <class T>
inline constexpr ProductType movable_product_type =
    describe_product<T>(movable_type<T>, replay_type<std::remove_cv_t<T>>());

}  // namespace sluice::detail
