#pragma once

#include <algorithm>
#include <cstddef>

namespace sluice::detail {

/// A stack of pointers. The first few need no heap, and a reused list keeps its room.
template <class T, std::size_t InlineSize = 6>
class SmallList {
 public:
  SmallList() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero the array
  ~SmallList() { free_room(); }
  SmallList(const SmallList&) = delete;
  SmallList& operator=(const SmallList&) = delete;

  [[nodiscard]] bool empty() const noexcept { return end_ == begin_; }
  [[nodiscard]] T* const* begin() const noexcept { return begin_; }
  [[nodiscard]] T* const* end() const noexcept { return end_; }

  /// Makes sure that the next `push` has room.
  void reserve_one() {
    if (end_ >= limit_) [[unlikely]] {
      grow();
    }
  }

  /// One spare place lies past the limit, for when `reserve_one` has failed.
  [[nodiscard]] bool can_push() const noexcept { return end_ <= limit_; }
  void push(T& object) noexcept { *end_++ = &object; }
  T& pop() noexcept { return **--end_; }
  void clear() noexcept { end_ = begin_; }

 private:
  [[gnu::noinline]] void grow() {
    const auto room = 2 * static_cast<std::size_t>(limit_ - begin_);
    T** const larger = new T*[room + 1];
    end_ = std::copy(begin_, end_, larger);
    free_room();
    begin_ = larger;
    limit_ = larger + room;
  }

  void free_room() noexcept {
    if (begin_ != first_) delete[] begin_;
  }

  T* first_[InlineSize + 1];
  T** begin_ = first_;
  T** end_ = begin_;
  T** limit_ = begin_ + InlineSize;
};

}  // namespace sluice::detail
