#pragma once

#include <exception>
#include <new>

#include <sluice/core/counted.hpp>
#include <sluice/core/error.hpp>

#include "core/small_vector.hpp"

namespace sluice::detail {

/// A list of references to counted objects.
class HoldList {
 public:
  [[nodiscard]] bool empty() const noexcept { return list_.empty(); }
  [[nodiscard]] auto begin() const noexcept { return list_.begin(); }
  [[nodiscard]] auto end() const noexcept { return list_.end(); }

  /// Makes sure that the next `hold` cannot fail, and leaves one more place for `keep`.
  void reserve_one() { list_.reserve(2); }

  void hold(Counted& object) {
    reserve_one();
    object.retain();
    list_.push(&object);
  }

  /// As `hold`, for a caller that cannot fail. If there is no place to be had, the object leaks.
  void keep(Counted& object) noexcept {
    object.retain();
    if (list_.try_reserve(2) || list_.try_reserve(1)) {
      list_.push(&object);
    } else {
      report(std::make_exception_ptr(std::bad_alloc{}));
    }
  }

  void release_all() noexcept {
    while (!list_.empty()) list_.pop()->release();
  }

  /// Takes out the newest object. The caller becomes responsible for its reference.
  Counted& pop() noexcept { return *list_.pop(); }

  /// Takes out the objects for which `taken` is true. It becomes responsible for their references.
  template <class Predicate>
  void take_if(Predicate taken) noexcept {
    list_.erase_if([&](Counted* object) { return taken(*object); });
  }

  /// Leaks everything. This is for work whose end can never be known.
  void abandon() noexcept { list_.clear(); }

 private:
  SmallVector<Counted*, 8> list_;
};

}  // namespace sluice::detail
