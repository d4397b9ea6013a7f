#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <cuda_runtime_api.h>

#include <sluice/async/future.hpp>
#include <sluice/core/passkey.hpp>
#include <sluice/memory/array.hpp>
#include <sluice/memory/buffer.hpp>
#include <sluice/runtime/detail/transfers.hpp>

namespace sluice {

template <class T>
class Constant;
class Recording;

namespace detail {

class Scope;

/// How a scope reads a product.
enum class Access : std::uint8_t {
  read,       ///< Follows it to its device and stream.
  remote,     ///< Only orders itself after it.
  in_place,   ///< As `read`, and also after its readers.
  unordered,  ///< Only keeps it, because the order is settled by other means.
};

}  // namespace detail

/// One scope of queued work: its device, its stream, and all that must outlive that work. Sluice lends it to
/// your function, on one thread, until the function returns.
///
/// A context has no stream until it needs one. If it first reads a product that has a stream, it takes that
/// stream over, unless another consumer already has. Otherwise it gets a stream from the pool. No call waits
/// for the device, except an allocation that needs new memory. Every call may throw Error.
class SLUICE_API Context {
 public:
  Context(detail::Passkey /*key*/, detail::Scope& scope) noexcept : scope_{scope} {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The stream to queue on. It settles the device, as `device` does. Do not keep it beyond the scope.
  [[nodiscard]] cudaStream_t stream();
  /// A number that tells this stream from every other for the life of the process. A cudaStream_t does not,
  /// because CUDA reuses its value.
  [[nodiscard]] std::uint64_t stream_id();
  /// Returns the scope's device, and settles it so that it cannot change. Settling makes the device current,
  /// until your code or an inner scope sets another. This takes no stream.
  [[nodiscard]] int device();
  [[nodiscard]] std::string_view name() const noexcept;

  /// Reads a product, and keeps all of it alive until this scope's work has ended. That work is ordered after
  /// the product's work. The host does not wait, so data that the device writes may not be there yet. This
  /// rethrows the product's failure. It refuses a product from another device, and a future that host code
  /// has yet to resolve.
  template <class T>
  decltype(auto) get(const Future<T>& product) {
    return typed<const T>(read(product, detail::Access::read));
  }

  /// Returns the copy of a constant that is on this scope's device. This settles the device, but does not
  /// affect which stream the scope gets. If another thread is making that copy, this waits until that
  /// thread's function has returned.
  template <class T>
  const T& get(const Constant<T>& constant) {
    return get_remote(constant.on_device(device()));
  }

  /// As `get`, for a product on any device. It does not affect which device or stream the scope gets.
  template <class T>
  decltype(auto) get_remote(const Future<T>& product) {
    return typed<const T>(read(product, detail::Access::remote));
  }

  /// A copy, on this scope's device, of a buffer or an array that is a product on any device.
  template <DeviceData B>
  [[nodiscard]] auto fetch(const Future<B>& product) {
    return copy(get_remote(product));
  }

  /// As `get`, but you may change the product in place or move from it. This scope's work is also ordered
  /// after that of all earlier readers, and any later read throws. The call is refused while another scope
  /// that reads the product is open. If you move a buffer out of a larger value, and neither drop nor publish
  /// it in this scope, pass it to `use`.
  template <class T>
  T& take(Future<T>& product) {
    return taken<T>(read(product, detail::Access::in_place));
  }

  /// Uninitialised device memory. Throws OutOfMemory.
  template <class T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count) {
    return Buffer<T>{detail::passkey, allocate_bytes(Space::device, count, sizeof(T))};
  }

  /// The same as a packed array.
  template <class T, std::size_t Rank>
  [[nodiscard]] Array<T, Rank> allocate(const Shape<Rank>& shape) {
    return as_array(allocate<T>(shape.count()), shape);
  }

  /// An uninitialised array whose rows are padded, so that each starts at a multiple of 256 bytes. `row_axis`
  /// is the axis whose index counts the rows. For an image of the shape {height, width, channels}, pass 0.
  template <class T, std::size_t Rank>
    requires(Rank >= 2)
  [[nodiscard]] Array<T, Rank> allocate_pitched(const Shape<Rank>& shape, std::size_t row_axis = Rank - 2) {
    const auto layout = detail::ArrayLayout::pitched(shape, row_axis, sizeof(T));
    return detail::ArrayAccess::make<Rank>(allocate<T>(layout.span()), layout);
  }

  /// As `allocate`, and queues setting every byte to zero.
  template <class T>
  [[nodiscard]] Buffer<T> zeros(std::size_t count) {
    return Buffer<T>{detail::passkey, transfers().zeros(count, sizeof(T))};
  }
  template <class T, std::size_t Rank>
  [[nodiscard]] Array<T, Rank> zeros(const Shape<Rank>& shape) {
    return as_array(zeros<T>(shape.count()), shape);
  }

  /// Uninitialised pinned memory. Takes no stream.
  template <class T>
  [[nodiscard]] HostBuffer<T> allocate_host(std::size_t count) {
    return HostBuffer<T>{detail::passkey, allocate_bytes(Space::host, count, sizeof(T))};
  }

  /// Queues a copy of a contiguous host range to a new buffer, or of a pinned array to a new packed array.
  ///
  /// An ordinary range is copied to a staging buffer before this returns, so you may change or destroy it at
  /// once. A range that lies in device memory is refused. Pinned buffers and arrays are not staged. You may
  /// drop them at once, but must not write to them until the copy has ended.
  template <class Range>
    requires(!DeviceBuffer<Range>)
  [[nodiscard]] auto upload(const Range& values) {
    if constexpr (std::is_pointer_v<Range>) {
      static_assert(!std::is_pointer_v<Range>, "a pointer has no length: write ctx.upload(pointer, count)");
      return upload(values, 0);
    } else {
      return copy_to<Space::device>(pinned(values));
    }
  }
  template <class T>
  [[nodiscard]] Buffer<T> upload(const T* values, std::size_t count) {
    return copy_to<Space::device>(
        HostBuffer<T>{detail::passkey, transfers().stage(values, count, sizeof(T))});
  }

  /// Queues a copy to new pinned memory, which the host may read once this scope's work has ended. The copy
  /// of an array is packed.
  template <DeviceData B>
  [[nodiscard]] auto download(const B& source) {
    return copy_to<Space::host>(source);
  }

  /// Queues a copy of a buffer or an array, from any device to this scope's. The copy of an array is packed.
  template <DeviceData B>
  [[nodiscard]] auto copy(const B& source) {
    return copy_to<Space::device>(source);
  }

  /// These overloads of `upload`, `download` and `copy` write into existing memory, and change only the
  /// elements of `to`. Two arrays must have the same shape. If only one side is an array, its elements are
  /// matched with the other side's in row-major order. The scope holds both sides, as `use` does. They throw
  /// Error if the sizes differ or the two sides share an element.
  template <class Range, class To>
    requires DeviceData<std::remove_cvref_t<To>>
  void upload(const Range& from, To&& to) {
    use(to);  // Before staging, which would settle the device.
    copy_into(pinned(from), to);
  }
  template <DeviceData From, class To>
  void download(const From& from, To&& to) {
    constexpr bool is_pinned = detail::DataIn<std::remove_cvref_t<To>, Space::host>;
    static_assert(is_pinned,
                  "a download ends later, so it needs pinned memory: pass a HostBuffer or a HostArray");
    if constexpr (is_pinned) copy_into(from, to);
  }
  template <DeviceData From, class To>
    requires DeviceData<std::remove_cvref_t<To>>
  void copy(const From& from, To&& to) {
    copy_into(from, to);
  }

  /// Queues setting every element of a buffer or an array to `value`, and holds it as `use` does.
  template <class To>
    requires DeviceData<std::remove_cvref_t<To>>
  void fill(To&& to, const typename std::remove_cvref_t<To>::value_type& value) {
    transfers().fill(detail::target_of(to), std::addressof(value));
  }

  /// Makes a buffer of your own memory, which must be on this scope's device. Name the stream on which you
  /// use that memory in ScopeOptions. `deleter` is called once, on a thread that may block, after all work on
  /// the buffer has ended. If `adopt` throws, the deleter is not called.
  template <class T, class Deleter>
  [[nodiscard]] Buffer<T> adopt(T* data, std::size_t count, Deleter deleter) {
    return Buffer<T>{detail::passkey, adopt_bytes(Space::device, data, count, sizeof(T),
                                                  detail::deletion(data, std::move(deleter)))};
  }

  /// The same for host memory that you have pinned or registered, which is then uploaded with no staging
  /// copy. Takes no stream.
  template <class T, class Deleter>
  [[nodiscard]] HostBuffer<T> adopt_host(T* data, std::size_t count, Deleter deleter) {
    return HostBuffer<T>{detail::passkey, adopt_bytes(Space::host, data, count, sizeof(T),
                                                      detail::deletion(data, std::move(deleter)))};
  }

  /// Keeps a buffer or an array alive for this scope's work. Use it for memory that is in no product, such as
  /// a producer's state, and call it before you queue work on that memory.
  ///
  /// The scope's work is then ordered after whatever used the memory before this buffer was allocated. It is
  /// not ordered after earlier work on the buffer itself. A buffer from another device is refused.
  template <AnyData B>
  void use(const B& buffer) {
    use_bytes(detail::storage_in(buffer));
  }

  /// Promises that you will not use any pointer into a buffer that this scope has dropped so far. The scope's
  /// next allocations may then reuse that memory. Work that is already queued on the memory is safe.
  void recycle();

  /// Drops `buffer`, and promises that you will not use any pointer into it again. If it was the last handle
  /// to its memory, this scope's next allocation may reuse the memory at once. Work that is already queued on
  /// the memory is safe.
  template <DeviceData B>
  void recycle(B&& buffer) {
    B dropped = std::forward<B>(buffer);
    recycle_bytes(std::move(detail::storage_in(dropped)));
  }

  /// Keeps any other object alive until this scope's work has ended. The object may be released on the
  /// completion watcher, so releasing it must not block. In a pipeline, a Counted object may be kept until
  /// the end of the frame, which saves recording an event.
  void hold(std::shared_ptr<const void> object);
  void hold(Counted& object);

 protected:
  [[nodiscard]] detail::Scope& scope() const noexcept { return scope_; }

  // A buffer that is moved out may be dropped only after the scope has ended.
  template <class T>
  T& taken(void* value) {
    T& product = *static_cast<T*>(value);
    if constexpr (AnyData<T>) {
      keep_bytes(detail::storage_in(product));
    }
    if constexpr (detail::Writable<T>) check_unshared(detail::storage_in(product));
    return product;
  }

 private:
  friend class detail::Transfers;
  friend class Recording;

  detail::Transfers transfers() noexcept { return detail::Transfers{*this}; }

  // Pinned memory as it is, and a staged copy of any other range.
  template <class Range>
  decltype(auto) pinned(const Range& values) {
    if constexpr (AnyData<Range>) {
      static_assert(!DeviceData<Range>, "this is on a device already: write ctx.copy");
      return values;
    } else {
      using T = std::remove_cvref_t<decltype(*std::data(values))>;
      return HostBuffer<T>{detail::passkey,
                           transfers().stage(std::data(values), std::size(values), sizeof(T))};
    }
  }

  template <Space Where, class From>
  auto copy_to(const From& from) {
    BasicBuffer<typename From::value_type, Where> copied{detail::passkey,
                                                         transfers().copy(detail::view_of(from), Where)};
    if constexpr (AnyArray<From>) {
      return as_array(std::move(copied), from.shape());
    } else {
      return copied;
    }
  }

  template <class From, class To>
  void copy_into(const From& from, To& to) {
    static_assert(std::is_same_v<typename From::value_type, typename To::value_type>,
                  "a copy converts nothing: both sides must have the same type of element");
    if constexpr (AnyArray<From> && AnyArray<std::remove_const_t<To>>) {
      static_assert(From::rank == To::rank, "both arrays must have the same number of axes");
    }
    transfers().copy(detail::view_of(from), detail::target_of(to));
  }

  template <class T>
  static decltype(auto) typed([[maybe_unused]] void* value) noexcept {
    if constexpr (!std::is_void_v<T>) return *static_cast<T*>(value);
  }

  void* read(const detail::FutureBase& product, detail::Access access);
  detail::Storage allocate_bytes(Space space, std::size_t count, std::size_t size);
  detail::Storage adopt_bytes(Space space, void* data, std::size_t count, std::size_t size,
                              std::function<void()> deleter);
  void recycle_bytes(detail::Storage&& storage);
  void use_bytes(const detail::Storage& storage);
  /// As `use_bytes`, for memory on any device.
  void keep_bytes(const detail::Storage& storage);
  void check_unshared(const detail::Storage& storage);

  detail::Scope& scope_;
};

}  // namespace sluice
