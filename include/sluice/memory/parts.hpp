#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <sluice/core/passkey.hpp>
#include <sluice/memory/detail/owned_buffers.hpp>

namespace sluice {
namespace detail {
class Walk;
}  // namespace detail

/// A type of your own shows its members to a Parts, so that the functions on nested values can find its
/// buffers. Give the type this hook, and make the hook virtual if objects are reached through a base class:
///
///     void visit_parts(sluice::Parts& parts) { parts(samples, children); }
///
/// For a type that you cannot change, write `void visit_parts(Type&, sluice::Parts&)` in its namespace. The
/// hook is never declared const, because Sluice also uses it to release buffers. It is still called on const
/// objects, so it must not change anything itself. It may use the Parts only during that call.
///
/// A product of your type gives up its buffers early, as a plain Buffer does, if the type also has this
/// marker:
///
///     static constexpr bool owns_its_buffers = true;
///
/// The marker promises that the members which the hook shows are the object's own, and that the destructor
/// does not touch their memory. In a pipeline, that destructor may then run as late as the end of the frame.
class SLUICE_API Parts {
 public:
  Parts(detail::Passkey /*key*/, detail::Walk& walk, bool writing) noexcept
      : walk_{&walk}, writing_{writing} {}
  Parts(detail::Passkey /*key*/, detail::OwnedBufferVisitor& owned) noexcept : owned_{&owned} {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  /// Adds members to the traversal, and may be called as often as you like. Sluice looks at the members after
  /// the hook has returned, so do not pass a local variable unless it is a pointer.
  template <class... Members>
  void operator()(Members&... members) {
    if (owned_ != nullptr) {
      (detail::visit_owned(members, *owned_), ...);
    } else {
      (add(members), ...);
    }
  }

 private:
  using Open = void (*)(Parts& parts, void* object);

  // All that can nest without end is deferred, so the stack's depth depends on types and never on values.
  template <class T>
  void add(T& value) {
    namespace shape = detail::shape;
    using Bare = std::remove_cv_t<T>;
    if constexpr (shape::plain<Bare>()) {
      static_cast<void>(value);
    } else if constexpr (shape::Hooked<Bare>) {
      if (may_reach<T>()) defer(const_cast<Bare&>(value));
    } else if constexpr (AnyBuffer<Bare>) {
      if (may_reach<T>()) found(detail::storage_of(const_cast<Bare&>(value)));
    } else if constexpr (shape::Pointer<Bare>) {
      follow(value);
    } else if constexpr (shape::Variant<Bare>) {
      add_alternative(value, std::make_index_sequence<count(decltype(shape::alternatives(value)){})>{});
    } else if constexpr (shape::Optional<Bare>) {
      if (value.has_value()) add(*value);
    } else if constexpr (shape::Tuple<Bare>) {
      add_members(value, std::make_index_sequence<count(decltype(shape::members(value)){})>{});
    } else if constexpr (shape::Range<Bare>) {
      defer(value);
    } else if constexpr (shape::Adaptor<Bare>) {
      add(shape::adapted(value));
    } else {
      static_assert(shape::plain<Bare>(),
                    "this type might own buffers that cannot be seen: give it a visit_parts hook, or leave "
                    "it out of its owner's");
    }
  }

  template <class T, std::size_t... Index>
  void add_alternative(T& variant, std::index_sequence<Index...> /*all*/) {
    ((variant.index() == Index ? add(std::get<Index>(variant)) : void()), ...);
  }

  template <class T, std::size_t... Index>
  void add_members(T& tuple, std::index_sequence<Index...> /*all*/) {
    (add(std::get<Index>(tuple)), ...);
  }

  template <class T>
  void follow(T* pointer) {
    if constexpr (!detail::shape::plain<std::remove_cv_t<T>>()) {
      if (pointer == nullptr || !may_reach<T>()) return;
      if constexpr (detail::shape::Hooked<std::remove_cv_t<T>>) {
        add(*pointer);
      } else {
        defer(*pointer);
      }
    }
  }
  template <class T>
  void follow(const std::reference_wrapper<T>& reference) {
    follow(std::addressof(reference.get()));
  }
  template <class T, class Deleter>
  void follow(const std::unique_ptr<T, Deleter>& pointer) {
    follow_owner<T>(pointer.get());
  }
  template <class T>
  void follow(const std::shared_ptr<T>& pointer) {
    if (pointer != nullptr) keep(std::shared_ptr<const void>{pointer, nullptr});
    follow_owner<T>(pointer.get());
  }
  template <class T>
  void follow(const std::weak_ptr<T>& pointer) {
    follow(pointer.lock());
  }

  template <class Owned, class T>
  void follow_owner(T* pointer) {
    static_assert(!std::is_array_v<Owned> || detail::shape::plain<std::remove_cv_t<T>>(),
                  "the length of this array is unknown: pass its elements one by one in a visit_parts hook");
    follow(pointer);
  }

  template <class T>
  void defer(T& object) {
    const Open opener = [](Parts& parts, void* erased) { parts.open(*static_cast<T*>(erased)); };
    // A const path to an object must not hide a writable one.
    const bool restricted = writing_ && std::is_const_v<T>;
    push(const_cast<std::remove_cv_t<T>*>(std::addressof(object)), typeid(T), restricted, opener);
  }

  template <class T>
  void open(T& object) {
    namespace shape = detail::shape;
    using Bare = std::remove_cv_t<T>;
    static_assert(!shape::Hooked<const Bare>,
                  "visit_parts must not be const, or it could never release a buffer");
    if constexpr (shape::MemberHook<Bare>) {
      object.visit_parts(*this);
    } else if constexpr (shape::FreeHook<Bare>) {
      visit_parts(object, *this);
    } else if constexpr (shape::Range<Bare> && !AnyBuffer<Bare>) {
      for (auto& element : object) add(element);
    } else {
      add(object);
    }
  }

  template <class T>
  [[nodiscard]] bool may_reach() const noexcept {
    return !writing_ || !std::is_const_v<T>;
  }
  template <class... Ts>
  static constexpr std::size_t count(detail::shape::List<Ts...> /*types*/) {
    return sizeof...(Ts);
  }

  void push(void* object, const std::type_info& type, bool restricted, Open opener);
  void keep(std::shared_ptr<const void> owner);
  void found(detail::Storage& storage);

  detail::Walk* walk_ = nullptr;
  bool writing_ = false;
  detail::OwnedBufferVisitor* owned_ = nullptr;  // It is set in place of a walk.
};

}  // namespace sluice
