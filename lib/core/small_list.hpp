#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace sluice::detail {

/// A stack of pointers. The first few need no heap, and a reused list keeps its room.
template <class T>
class SmallList {
 public:
  SmallList() noexcept {}  // NOLINT(modernize-use-equals-default): that would zero the array for every scope

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// Makes sure that the next `push` has room.
  void reserve_one() {
    if (size_ >= inline_size && size_ >= inline_size + more_.size()) [[unlikely]] {
      more_.resize(2 * size_);
    }
  }

  void push(T& object) noexcept { at(*this, size_++) = &object; }
  T& pop() noexcept { return *at(*this, --size_); }
  void clear() noexcept { size_ = 0; }

  [[nodiscard]] bool contains(const T& object) const noexcept {
    for (std::size_t i = 0; i < size_; ++i) {
      if (at(*this, i) == &object) return true;
    }
    return false;
  }

 private:
  static constexpr std::size_t inline_size = 6;

  static auto& at(auto& self, std::size_t index) noexcept {
    return index < inline_size ? self.first_[index] : self.more_[index - inline_size];
  }

  std::size_t size_ = 0;
  std::array<T*, inline_size> first_;
  std::vector<T*> more_;
};

}  // namespace sluice::detail
