#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <sluice/core/counted.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {

/// Where a buffer's bytes are.
enum class Space : std::uint8_t { device, host };

namespace detail {

/// A counted reference to some bytes, whatever their type.
class SLUICE_API Storage {
 public:
  static constexpr int host = -1;

  Storage() = default;
  Storage(Ref<Counted> block, void* data, std::size_t bytes, int device) noexcept
      : block_{std::move(block)}, data_{data}, bytes_{bytes}, device_{device} {}
  Storage(const Storage&) = default;
  Storage(Storage&& other) noexcept
      : block_{std::move(other.block_)},
        data_{std::exchange(other.data_, nullptr)},
        bytes_{std::exchange(other.bytes_, 0)},
        offset_{std::exchange(other.offset_, 0)},
        whole_bytes_{std::exchange(other.whole_bytes_, 0)},
        device_{other.device_},
        released_{other.released_},
        checked_{other.checked_} {}
  Storage& operator=(Storage other) noexcept {
    swap(other);
    return *this;
  }
  ~Storage() {
    if (block_) leave_to_open_scope();
  }

  [[nodiscard]] void* data() const {
    if (released_) refuse_released();
    return data_;
  }
  [[nodiscard]] Counted* block() const noexcept { return block_.get(); }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] bool released() const noexcept { return released_; }

  /// Part of these bytes, counted in elements of `size` bytes. Throws Error if it reaches past their end.
  [[nodiscard]] Storage slice(std::size_t offset, std::size_t count, std::size_t size) const;
  [[nodiscard]] bool sliced() const noexcept { return whole_bytes_ != 0; }
  /// The allocation that these bytes are part of.
  [[nodiscard]] Storage whole() const;

  /// Has `require_arrived` look at these bytes, and at their slices. It is for the checking mode.
  void set_checked() noexcept { checked_ = true; }
  /// Throws Error if a scope is about to touch bytes that a download has yet to write.
  void require_arrived(const void* first, std::size_t bytes) const {
    if (checked_ && !has_arrived(first, bytes)) refuse_early_read();
  }

  void release();
  /// Drops the reference to the block, which there must be, but goes on showing its address and size.
  void forget_block() noexcept;

 private:
  [[noreturn]] static void refuse_released();
  // The attribute lets the compiler lift the test of `checked_` out of a loop.
  [[gnu::pure]] static bool has_arrived(const void* first, std::size_t bytes) noexcept;
  [[noreturn]] static void refuse_early_read();
  void leave_to_open_scope() noexcept;

  void swap(Storage& other) noexcept {
    std::swap(block_, other.block_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    std::swap(offset_, other.offset_);
    std::swap(whole_bytes_, other.whole_bytes_);
    std::swap(device_, other.device_);
    std::swap(released_, other.released_);
    std::swap(checked_, other.checked_);
  }

  Ref<Counted> block_;
  void* data_ = nullptr;
  std::size_t bytes_ = 0;
  // Where a slice starts in its allocation, and that allocation's size. Both are 0 unless this is a slice.
  std::size_t offset_ = 0;
  std::size_t whole_bytes_ = 0;
  int device_ = host;
  bool released_ = false;
  bool checked_ = false;
};

/// The library's way to a buffer's bytes, which a read-only handle shows to nobody else.
struct StorageOf {
  template <class B>
  auto operator()(B& buffer) const noexcept -> decltype((buffer.storage_)) {
    return buffer.storage_;
  }
};

inline constexpr StorageOf storage_of;

}  // namespace detail

/// A counted, read-only handle to a buffer's elements: what `share()` gives, and the reading half of every
/// buffer. Dropping it never blocks. Any threads may use copies, or one const handle, at once.
template <class T, Space Where>
class BasicSharedBuffer {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>,
                "a buffer's elements are copied as bytes and never constructed");

 public:
  using value_type = T;
  static constexpr Space space = Where;

  BasicSharedBuffer() = default;
  BasicSharedBuffer(detail::Passkey /*key*/, detail::Storage&& bytes) noexcept : storage_{std::move(bytes)} {}

  /// Null if empty. Throws if released.
  [[nodiscard]] const T* data() const { return static_cast<const T*>(storage_.data()); }
  [[nodiscard]] std::size_t size() const noexcept { return storage_.bytes() / sizeof(T); }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return storage_.bytes(); }
  [[nodiscard]] bool empty() const noexcept { return storage_.bytes() == 0; }

  /// The device that holds the elements; -1 if none ever did.
  [[nodiscard]] int device() const noexcept
    requires(Where == Space::device)
  {
    return storage_.device();
  }

  /// Pinned memory is also a range, to read once the work that fills it has ended.
  [[nodiscard]] const T* begin() const
    requires(Where == Space::host)
  {
    storage_.require_arrived(data(), size_bytes());
    return data();
  }
  [[nodiscard]] const T* end() const
    requires(Where == Space::host)
  {
    return data() + size();
  }
  const T& operator[](std::size_t index) const
    requires(Where == Space::host)
  {
    storage_.require_arrived(data() + index, sizeof(T));
    return data()[index];
  }

  /// Another handle, to `count` elements from `offset` on. It copies nothing, and keeps the whole allocation
  /// alive. Throws Error if the range reaches past the end.
  [[nodiscard]] BasicSharedBuffer slice(std::size_t offset, std::size_t count) const {
    return BasicSharedBuffer{detail::passkey, storage_.slice(offset, count, sizeof(T))};
  }

  /// Gives up this handle's memory, after which `data` throws. You may call this even on a buffer inside a
  /// product that queued work still reads, where dropping the buffer would not be safe. The memory is not
  /// reused until all the work queued so far has ended.
  void release() { storage_.release(); }
  [[nodiscard]] bool released() const noexcept { return storage_.released(); }

 private:
  friend struct detail::StorageOf;

  detail::Storage storage_;
};

/// Owns pooled memory, whose elements start uninitialised. It is move-only, and only a non-const buffer can
/// be written. Dropping it never blocks: the memory is reused only by work that is ordered after every scope
/// that allocated, read or used it. It may outlive its runtime.
template <class T, Space Where>
class BasicBuffer : private BasicSharedBuffer<T, Where> {
  using Shared = BasicSharedBuffer<T, Where>;
  friend struct detail::StorageOf;

 public:
  using value_type = T;
  using Shared::space;

  BasicBuffer() = default;
  BasicBuffer(detail::Passkey key, detail::Storage&& bytes) noexcept : Shared{key, std::move(bytes)} {}
  BasicBuffer(BasicBuffer&&) noexcept = default;
  BasicBuffer& operator=(BasicBuffer&&) noexcept = default;
  ~BasicBuffer() = default;

  using Shared::begin, Shared::data, Shared::end, Shared::operator[];
  using Shared::device, Shared::empty, Shared::size, Shared::size_bytes;
  using Shared::release, Shared::released;

  [[nodiscard]] T* data() { return const_cast<T*>(Shared::data()); }
  [[nodiscard]] T* begin()
    requires(Where == Space::host)
  {
    return const_cast<T*>(Shared::begin());
  }
  [[nodiscard]] T* end()
    requires(Where == Space::host)
  {
    return data() + size();
  }
  T& operator[](std::size_t index)
    requires(Where == Space::host)
  {
    return const_cast<T&>(Shared::operator[](index));
  }

  /// Another handle to the same elements, which copies none. Do not write them while it is being read.
  [[nodiscard]] Shared share() const { return *this; }

  /// Returns a buffer over `count` of these elements, starting at `offset`. It shares this buffer's memory,
  /// and keeps the whole allocation alive. A const buffer gives a read-only handle. Throws Error if the range
  /// reaches past the end.
  [[nodiscard]] BasicBuffer slice(std::size_t offset, std::size_t count) {
    return BasicBuffer{detail::passkey, detail::storage_of(*this).slice(offset, count, sizeof(T))};
  }
  [[nodiscard]] Shared slice(std::size_t offset, std::size_t count) const {
    return Shared::slice(offset, count);
  }
};

template <class T>
using Buffer = BasicBuffer<T, Space::device>;
template <class T>
using HostBuffer = BasicBuffer<T, Space::host>;
template <class T>
using SharedBuffer = BasicSharedBuffer<T, Space::device>;
template <class T>
using SharedHostBuffer = BasicSharedBuffer<T, Space::host>;

/// Any of the four buffer types.
template <class B>
concept AnyBuffer = requires(const B& buffer) {
  { detail::storage_of(buffer) } -> std::same_as<const detail::Storage&>;
};

/// A Buffer or a SharedBuffer.
template <class B>
concept DeviceBuffer = AnyBuffer<B> && B::space == Space::device;

}  // namespace sluice
