#pragma once

#include <cstddef>
#include <type_traits>

#include <sluice/memory/array.hpp>

namespace sluice::detail {

/// What compiled code needs to know of a buffer or an array, which it borrows.
struct SLUICE_API View {
  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(storage.data()); }
  /// Whether the two have a byte in common. Rare strides that would take too long to tell apart count as if
  /// they had.
  [[nodiscard]] bool overlaps(const View& other) const;

  const Storage& storage;
  ArrayLayout layout;
  std::size_t element_bytes;
};

template <class X, Space Where>
concept DataIn = AnyData<X> && X::space == Where;

/// A Buffer, a HostBuffer or an array over one, unless it is const.
template <class X>
concept Writable = AnyData<X> && !std::is_const_v<std::remove_pointer_t<decltype(std::declval<X&>().data())>>;

template <AnyData X>
auto& storage_in(X& data) noexcept {
  if constexpr (AnyArray<X>) {
    return storage_of(ArrayAccess::buffer(data));
  } else {
    return storage_of(data);
  }
}

template <AnyData X>
View view_of(const X& data) noexcept {
  constexpr std::size_t element_bytes = sizeof(typename X::value_type);
  if constexpr (AnyArray<X>) {
    return {storage_in(data), ArrayAccess::layout(data), element_bytes};
  } else {
    return {storage_in(data), {.extents = {data.size()}, .strides = {1}}, element_bytes};
  }
}

/// The view of something that is about to be written.
template <AnyData X>
View target_of(X& data) noexcept {
  constexpr bool writable = Writable<X>;
  static_assert(writable, "the target is read-only: write to new memory, or get the product with ctx.take");
  return view_of(data);
}

}  // namespace sluice::detail
