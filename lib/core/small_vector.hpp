#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace sluice::detail {

/// A vector of plain values whose first few need no heap. Emptying it keeps its room.
template <class T, std::size_t InlineSize>
class SmallVector {
 public:
  SmallVector() = default;
  SmallVector(SmallVector&& other) noexcept { *this = std::move(other); }
  SmallVector& operator=(SmallVector&& other) noexcept {
    std::swap(inline_, other.inline_);
    std::swap(heap_, other.heap_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    for (SmallVector* each : {this, &other})
      each->data_ = each->heap_ ? each->heap_.get() : each->inline_.data();
    return *this;
  }
  ~SmallVector() = default;

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool full() const noexcept { return size_ == capacity_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] T* begin() noexcept { return data_; }
  [[nodiscard]] T* end() noexcept { return begin() + size_; }
  [[nodiscard]] const T* begin() const noexcept { return data_; }
  [[nodiscard]] const T* end() const noexcept { return begin() + size_; }

  /// Makes room for `count` more elements. Returns false if the heap has run out.
  [[nodiscard]] bool try_reserve(std::size_t count) noexcept {
    return size_ + count <= capacity_ || grow(2 * (size_ + count));
  }
  void reserve(std::size_t count) {
    if (!try_reserve(count)) throw std::bad_alloc{};
  }

  /// There must be room for it.
  void push(const T& value) noexcept { begin()[size_++] = value; }
  T pop() noexcept { return begin()[--size_]; }
  void clear() noexcept { size_ = 0; }

  template <class Predicate>
  void erase_if(Predicate erased) noexcept {
    size_ = static_cast<std::size_t>(std::remove_if(begin(), end(), erased) - begin());
  }

 private:
  bool grow(std::size_t capacity) noexcept {
    std::unique_ptr<T[]> larger{new (std::nothrow) T[capacity]};
    if (!larger) return false;
    std::copy(begin(), end(), larger.get());
    heap_ = std::move(larger);
    data_ = heap_.get();
    capacity_ = capacity;
    return true;
  }

  std::array<T, InlineSize> inline_{};
  std::unique_ptr<T[]> heap_;
  T* data_ = inline_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = InlineSize;
};

}  // namespace sluice::detail
