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
#include <sluice/memory/buffer.hpp>

namespace sluice {

template <class T>
class Constant;

namespace detail {

class Scope;

/// How a scope reads a product.
enum class Access : std::uint8_t {
  read,      ///< Follows it to its device and stream.
  remote,    ///< Only orders itself after it.
  in_place,  ///< As `read`, and also after its readers.
};

}  // namespace detail

/// One scope of queued work: its device, its stream, and all that must outlive that work. Sluice lends it to
/// your function, on one thread, until the function returns.
///
/// It has no stream until it needs one. If it first reads a product that has one, it takes that stream over,
/// unless another consumer already has; otherwise it gets a pooled one. No call waits for the device, except
/// an allocation that misses the cache. Every call may throw Error.
class SLUICE_API Context {
 public:
  /// For the library.
  explicit Context(detail::Scope& scope) noexcept : scope_{scope} {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The stream to queue on, with its device made current. Do not keep it beyond the scope.
  [[nodiscard]] cudaStream_t stream();
  /// Tells streams apart for the life of the process, which a handle's value does not.
  [[nodiscard]] std::uint64_t stream_id();
  /// Settles the device and makes it current, but takes no stream.
  [[nodiscard]] int device();
  [[nodiscard]] std::string_view name() const noexcept;

  /// Reads a product, and keeps all of it until this scope's work has ended. That work is ordered after the
  /// product's; the host is not, so what the device writes may not be there yet. Rethrows the product's
  /// failure. Refuses one from another device, and one that host code has yet to resolve.
  template <class T>
  decltype(auto) get(const Future<T>& product) {
    return typed<const T>(read(product, detail::Access::read));
  }

  /// This device's copy of a constant. It settles the device, but has no say in the stream. If another thread
  /// is making that copy, it waits for the maker's function to return.
  template <class T>
  const T& get(const Constant<T>& constant) {
    return get_remote(constant.on_device(device()));
  }

  /// As `get`, for a product on any device. It has no say in the scope's device or stream.
  template <class T>
  decltype(auto) get_remote(const Future<T>& product) {
    return typed<const T>(read(product, detail::Access::remote));
  }

  /// A copy, on this scope's device, of a buffer that is a product on any device.
  template <DeviceBuffer B>
  [[nodiscard]] Buffer<typename B::value_type> fetch(const Future<B>& product) {
    return copy(get_remote(product));
  }

  /// As `get`, for changing the product in place or moving from it. This scope's work is also ordered after
  /// that of all earlier readers, and any later read throws. Refused while another scope that reads it is
  /// open. A buffer that you move out of a larger value, and neither drop nor publish here, needs `use`.
  template <class T>
  T& take(Future<T>& product) {
    return taken<T>(read(product, detail::Access::in_place));
  }

  /// Uninitialised device memory. Throws OutOfMemory.
  template <class T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count) {
    return Buffer<T>{allocate_bytes(Space::device, count, sizeof(T))};
  }

  /// As `allocate`, and queues setting every byte to zero.
  template <class T>
  [[nodiscard]] Buffer<T> zeros(std::size_t count) {
    return Buffer<T>{zero_bytes(count, sizeof(T))};
  }

  /// Uninitialised pinned memory. Takes no stream.
  template <class T>
  [[nodiscard]] HostBuffer<T> allocate_host(std::size_t count) {
    return HostBuffer<T>{allocate_bytes(Space::host, count, sizeof(T))};
  }

  /// Queues a copy of a contiguous host range to the device. An ordinary range is staged before this returns,
  /// so it may then change or die. A pinned buffer is not: it may be dropped, but not yet written.
  template <class Range>
    requires(!DeviceBuffer<Range>)
  [[nodiscard]] auto upload(const Range& values) {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    if constexpr (AnyBuffer<Range>) {
      return Buffer<T>{copy_bytes(detail::storage_of(values), Space::device)};
    } else {
      return Buffer<T>{upload_bytes(std::data(values), std::size(values) * sizeof(T))};
    }
  }

  /// Queues a copy to pinned memory, which the host may read once this scope's work has ended.
  template <DeviceBuffer B>
  [[nodiscard]] HostBuffer<typename B::value_type> download(const B& buffer) {
    return HostBuffer<typename B::value_type>{copy_bytes(detail::storage_of(buffer), Space::host)};
  }

  /// Queues a copy of a buffer, from any device to this scope's.
  template <DeviceBuffer B>
  [[nodiscard]] Buffer<typename B::value_type> copy(const B& buffer) {
    return Buffer<typename B::value_type>{copy_bytes(detail::storage_of(buffer), Space::device)};
  }

  /// Takes over your own memory on this scope's device; name its stream in ScopeOptions. `deleter` is called
  /// once, on a thread that may block, after all work on the buffer has ended. If this throws, it is not.
  template <class T, class Deleter>
  [[nodiscard]] Buffer<T> adopt(T* data, std::size_t count, Deleter deleter) {
    // Shared, so that a move-only deleter fits in a std::function.
    const auto shared = std::make_shared<Deleter>(std::move(deleter));
    return Buffer<T>{adopt_bytes(data, count, sizeof(T), [data, shared] { (*shared)(data); })};
  }

  /// Keeps a buffer that is in no product, such as a producer's state, until this scope's work has ended. It
  /// orders nothing. Refuses one from another device.
  template <AnyBuffer B>
  void use(const B& buffer) {
    use_bytes(detail::storage_of(buffer));
  }

  /// Drops `buffer`, with your word that no pointer into it will be used again. If it was the last handle to
  /// its memory, this scope's next allocation may reuse that at once. Work already queued on it is safe.
  template <DeviceBuffer B>
  void recycle(B&& buffer) {
    recycle_bytes(std::move(detail::storage_of(buffer)));
  }

  /// Keeps anything else for as long. It may be released on the completion watcher, so it must not block.
  void hold(std::shared_ptr<const void> object);
  void hold(Counted& object);

 protected:
  [[nodiscard]] detail::Scope& scope() const noexcept { return scope_; }

  // A buffer that is moved out may be dropped only after the scope has ended.
  template <class T>
  T& taken(void* value) {
    T& product = *static_cast<T*>(value);
    if constexpr (AnyBuffer<T>) {
      if (Counted* const block = detail::storage_of(product).block()) hold(*block);
    }
    return product;
  }

 private:
  template <class T>
  static decltype(auto) typed([[maybe_unused]] void* value) noexcept {
    if constexpr (!std::is_void_v<T>) return *static_cast<T*>(value);
  }

  void* read(const detail::FutureBase& product, detail::Access access);
  detail::Storage allocate_bytes(Space space, std::size_t count, std::size_t size);
  detail::Storage zero_bytes(std::size_t count, std::size_t size);
  detail::Storage upload_bytes(const void* data, std::size_t bytes);
  detail::Storage copy_bytes(const detail::Storage& from, Space to);
  detail::Storage adopt_bytes(void* data, std::size_t count, std::size_t size, std::function<void()> deleter);
  void recycle_bytes(detail::Storage&& storage);
  void use_bytes(const detail::Storage& storage);

  detail::Scope& scope_;
};

}  // namespace sluice
