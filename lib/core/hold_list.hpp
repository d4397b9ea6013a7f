#pragma once

#include <algorithm>

#include <sluice/core/counted.hpp>

#include "core/raise.hpp"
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

  /// As `hold`, for a caller that cannot fail. With no heap and no spare place, it reports that and leaks.
  void keep(Counted& object) noexcept {
    // A temporary is likely among the latest.
    const auto latest = list_.end() - std::min<std::ptrdiff_t>(list_.end() - list_.begin(), 8);
    if (std::find(latest, list_.end(), &object) != list_.end()) return;
    object.retain();
    const std::exception_ptr error = caught([this] { reserve_one(); });
    if (list_.can_push()) {
      adopt(object);
    } else {
      report(error);
    }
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
