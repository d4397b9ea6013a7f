#pragma once

#include <algorithm>

#include <sluice/core/counted.hpp>

#include "core/small_list.hpp"

namespace sluice::detail {

/// The references that one scope keeps.
class HoldList {
 public:
  /// Makes sure that the next `adopt` cannot fail.
  void reserve_one() { list_.reserve_one(); }
  /// Takes over a reference that is already counted.
  void adopt(Counted& object) noexcept { list_.push(object); }

  void hold(Counted& object) {
    reserve_one();
    object.retain();
    adopt(object);
  }

  [[nodiscard]] bool contains(const Counted& object) const noexcept {
    return std::ranges::find(list_, &object) != list_.end();
  }
  [[nodiscard]] bool empty() const noexcept { return list_.empty(); }

  void release_all() noexcept {
    while (!list_.empty()) list_.pop().release();
  }

  /// Leaks everything, for work whose end can never be known.
  void abandon() noexcept { list_.clear(); }

 private:
  SmallList<Counted> list_;
};

}  // namespace sluice::detail
