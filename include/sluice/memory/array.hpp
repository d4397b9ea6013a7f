#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <sluice/memory/buffer.hpp>
#include <sluice/memory/shape.hpp>

namespace sluice {

class Parts;

template <AnyBuffer B, std::size_t Rank>
class BasicArray;

namespace detail {

/// The library's way to make an array and to look inside one.
struct ArrayAccess {
  template <std::size_t Rank, class B>
  static BasicArray<B, Rank> make(B buffer, const ArrayLayout& layout) noexcept {
    return {std::move(buffer), layout};
  }
  template <class A>
  static auto& buffer(A& array) noexcept {
    return array.buffer_;
  }
  template <class A>
  static const ArrayLayout& layout(const A& array) noexcept {
    return array.layout_;
  }
};

}  // namespace detail

/// A buffer seen as one to four axes, each with a length and a stride. Element (y, x) is at
/// `data()[y * strides()[0] + x * strides()[1]]`. It is owned, copied and dropped as its buffer type `B` is.
///
/// A view is another array over the same memory, and keeps all of that memory alive. A view is writable only
/// if the array that it came from is. Taking a view queues no work, and throws Error if it is out of range.
template <AnyBuffer B, std::size_t Rank>
class BasicArray {
 public:
  using value_type = typename B::value_type;
  static constexpr Space space = B::space;
  static constexpr std::size_t rank = Rank;
  static constexpr bool owns_its_buffers = true;

  BasicArray() = default;
  BasicArray(const BasicArray&) = default;
  BasicArray& operator=(const BasicArray&) = default;
  BasicArray(BasicArray&& other) noexcept
      : buffer_{std::move(other.buffer_)}, layout_{std::exchange(other.layout_, {.rank = Rank})} {}
  BasicArray& operator=(BasicArray&& other) noexcept {
    buffer_ = std::move(other.buffer_);
    layout_ = std::exchange(other.layout_, {.rank = Rank});
    return *this;
  }
  ~BasicArray() = default;

  /// The first element, or null if there is none. Throws if released.
  [[nodiscard]] auto* data() { return buffer_.data(); }
  [[nodiscard]] const value_type* data() const { return buffer_.data(); }

  [[nodiscard]] Shape<Rank> shape() const noexcept { return first_of(layout_.extents); }
  /// In elements.
  [[nodiscard]] Shape<Rank> strides() const noexcept { return first_of(layout_.strides); }
  /// The number of elements, without the gaps between them.
  [[nodiscard]] std::size_t size() const noexcept { return layout_.count(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  /// Whether the elements are in row-major order with no gaps.
  [[nodiscard]] bool packed() const noexcept { return layout_.is_packed(); }
  [[nodiscard]] int device() const noexcept
    requires(space == Space::device)
  {
    return buffer_.device();
  }

  /// An element in pinned memory, to read once the work that fills it has ended. The indices are not checked.
  template <std::integral... Indices>
    requires(space == Space::host && sizeof...(Indices) == Rank)
  auto& operator()(Indices... indices) {
    return buffer_[offset_of({indices...})];
  }
  template <std::integral... Indices>
    requires(space == Space::host && sizeof...(Indices) == Rank)
  const value_type& operator()(Indices... indices) const {
    return buffer_[offset_of({indices...})];
  }

  /// A view of the box that begins at `start` and has the shape `extents`.
  [[nodiscard]] auto region(const Shape<Rank>& start, const Shape<Rank>& extents) {
    return region_of(*this, start, extents);
  }
  [[nodiscard]] auto region(const Shape<Rank>& start, const Shape<Rank>& extents) const {
    return region_of(*this, start, extents);
  }

  /// A view with one axis fewer, at `index` along `axis`: a row, a column or one channel.
  [[nodiscard]] auto select(std::size_t axis, std::size_t index)
    requires(Rank > 1)
  {
    return selection_of(*this, axis, index);
  }
  [[nodiscard]] auto select(std::size_t axis, std::size_t index) const
    requires(Rank > 1)
  {
    return selection_of(*this, axis, index);
  }

  /// A view whose axis `i` is this array's axis `order[i]`, as NumPy's `transpose` gives.
  [[nodiscard]] auto transposed(const Shape<Rank>& order) {
    return view<Rank>(*this, 0, layout_.permuted(order));
  }
  [[nodiscard]] auto transposed(const Shape<Rank>& order) const {
    return view<Rank>(*this, 0, layout_.permuted(order));
  }

  /// A read-only, copyable view of the whole array.
  [[nodiscard]] auto share() const { return view<Rank>(*this, 0, layout_); }

  /// The elements as a slice, for a function that takes a buffer. Throws Error unless the array is packed.
  [[nodiscard]] auto flat() {
    layout_.require_packed();
    return buffer_.slice(0, size());
  }
  [[nodiscard]] auto flat() const {
    layout_.require_packed();
    return buffer_.slice(0, size());
  }

  /// Shows the buffer to the functions on nested values.
  template <std::same_as<Parts> P>
  void visit_parts(P& parts) {
    parts(buffer_);
  }

 private:
  friend struct detail::ArrayAccess;

  BasicArray(B buffer, const detail::ArrayLayout& layout) noexcept
      : buffer_{std::move(buffer)}, layout_{layout} {}

  static Shape<Rank> first_of(detail::ArrayLayout::Numbers numbers) noexcept {
    Shape<Rank> first;
    std::copy_n(numbers.begin(), Rank, first.begin());
    return first;
  }

  [[nodiscard]] std::size_t offset_of(const Shape<Rank>& index) const noexcept {
    std::size_t offset = 0;
    for (std::size_t axis = 0; axis < Rank; ++axis) offset += index[axis] * layout_.strides[axis];
    return offset;
  }

  // `Self` is const or not, and its buffer's slice follows suit.
  template <std::size_t ViewRank, class Self>
  static auto view(Self& self, std::size_t offset, const detail::ArrayLayout& layout) {
    return detail::ArrayAccess::make<ViewRank>(self.buffer_.slice(offset, layout.span()), layout);
  }
  template <class Self>
  static auto region_of(Self& self, const Shape<Rank>& start, const Shape<Rank>& extents) {
    detail::ArrayLayout layout = self.layout_;
    const std::size_t offset = layout.narrow(start, extents);
    return view<Rank>(self, offset, layout);
  }
  template <class Self>
  static auto selection_of(Self& self, std::size_t axis, std::size_t index) {
    detail::ArrayLayout layout = self.layout_;
    const std::size_t offset = layout.select(axis, index);
    return view<Rank - 1>(self, offset, layout);
  }

  B buffer_;
  detail::ArrayLayout layout_{.rank = Rank};
};

template <class T, std::size_t Rank>
using Array = BasicArray<Buffer<T>, Rank>;
template <class T, std::size_t Rank>
using HostArray = BasicArray<HostBuffer<T>, Rank>;
template <class T, std::size_t Rank>
using SharedArray = BasicArray<SharedBuffer<T>, Rank>;
template <class T, std::size_t Rank>
using SharedHostArray = BasicArray<SharedHostBuffer<T>, Rank>;

namespace detail {

template <class A>
inline constexpr bool is_array = false;
template <class B, std::size_t Rank>
inline constexpr bool is_array<BasicArray<B, Rank>> = true;

/// A temporary buffer moves into the array, and any other is sliced.
template <std::size_t Rank, class B>
auto array_over(B&& buffer, const ArrayLayout& layout) {
  if constexpr (std::is_reference_v<B> || std::is_const_v<B>) {
    return ArrayAccess::make<Rank>(buffer.slice(0, layout.span()), layout);
  } else {
    static_cast<void>(buffer.data());  // Refuses a released buffer.
    return ArrayAccess::make<Rank>(std::forward<B>(buffer), layout);
  }
}

}  // namespace detail

/// Any of the four array types.
template <class A>
concept AnyArray = detail::is_array<std::remove_const_t<A>>;

/// A buffer or an array.
template <class X>
concept AnyData = !std::is_reference_v<X> && (AnyBuffer<X> || AnyArray<X>);

/// A buffer or an array on a device.
template <class X>
concept DeviceData = AnyData<X> && X::space == Space::device;

/// Presents a buffer's elements as a packed array. If the buffer is moved in, the array owns it; otherwise
/// the array is a view of it. Throws Error unless the shape has as many elements as the buffer.
template <class B, std::size_t Rank>
  requires AnyBuffer<std::remove_cvref_t<B>>
[[nodiscard]] auto as_array(B&& buffer, const Shape<Rank>& shape) {
  const auto layout = detail::ArrayLayout::packed(shape);
  layout.require_exactly(buffer.size());
  return detail::array_over<Rank>(std::forward<B>(buffer), layout);
}

/// The same with any strides, in elements. An array whose elements overlap, such as a sliding window, can be
/// read but not written. Throws Error if the last element lies past the buffer's end.
template <class B, std::size_t Rank>
  requires AnyBuffer<std::remove_cvref_t<B>>
[[nodiscard]] auto as_array(B&& buffer, const Shape<Rank>& shape,
                            const std::type_identity_t<Shape<Rank>>& strides) {
  const auto layout = detail::ArrayLayout::strided(shape, strides);
  layout.require_within(buffer.size());
  return detail::array_over<Rank>(std::forward<B>(buffer), layout);
}

}  // namespace sluice
