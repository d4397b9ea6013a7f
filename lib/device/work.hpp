#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>

#include "core/hold_list.hpp"
#include "device/event_pool.hpp"

namespace sluice::detail {

class Stream;
class Work;

/// The end of one scope's work on its stream. Positions only grow, so a mark stays meaningful for good; the
/// work is touched only while the position has not been passed.
struct Mark {
  Stream* stream = nullptr;  ///< Null for a scope that never took one.
  std::uint64_t position = 0;
  const Work* work = nullptr;
};

/// What one scope has queued, and all that must outlive it. Its stream keeps it until that work has ended.
class Work {
 public:
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;

  /// Called once, under no lock, after the holds were released. `fault` is null unless the device failed.
  /// `count` is 1, plus the silent work just before this, which gets no call of its own.
  virtual void finish(const std::exception_ptr& fault, std::size_t count) noexcept = 0;

  /// Whether its end matters to nobody until `next`, which is queued, has ended too.
  [[nodiscard]] bool silent() const noexcept {
    return quiet && holds.empty() && next->group == group && next->recorded;
  }

  HoldList holds;
  EventLease event;
  const void* group = nullptr;  ///< Work of one group is wanted only all together.
  bool quiet = false;           ///< Whether `finish` only counts it off.

  // The stream's, while it has the work.
  bool recorded = false;  ///< False after a failure.
  std::uint64_t position = 0;
  Work* next = nullptr;

 protected:
  Work() = default;
  ~Work() = default;
};

}  // namespace sluice::detail
