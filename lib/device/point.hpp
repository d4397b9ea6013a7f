#pragma once

#include <cstdint>

#include "core/small_vector.hpp"

namespace sluice::detail {

class Stream;

/// A position on a stream's timeline. It stands for all that was queued on the stream up to there.
struct Point {
  Stream* stream = nullptr;  ///< Null stands for no work at all.
  std::uint64_t position = 0;

  /// Whether the host knows that the device has got this far.
  [[nodiscard]] bool passed() const noexcept;
};

/// Some work on any number of streams, kept as the latest point on each. Its owner guards it.
///
/// Adding never throws. If the heap runs out, the set becomes incomplete, and then never counts as passed.
class PointSet {
 public:
  [[nodiscard]] const Point* begin() const noexcept { return points_.begin(); }
  [[nodiscard]] const Point* end() const noexcept { return points_.end(); }
  [[nodiscard]] bool empty() const noexcept { return points_.empty(); }
  [[nodiscard]] bool complete() const noexcept { return complete_; }

  [[nodiscard]] bool passed() const noexcept;
  /// Whether it has `point`, or a later one on the same stream.
  [[nodiscard]] bool reaches(Point point) const noexcept;
  /// Whether the points that have not passed lie on the same streams in both.
  [[nodiscard]] bool awaits_same_streams(const PointSet& other) const noexcept;

  void add(Point point) noexcept;
  void add(const PointSet& other) noexcept;
  /// Takes out any one point. The set must have one.
  Point pop() noexcept { return points_.pop(); }
  void clear() noexcept {
    points_.clear();
    complete_ = true;
  }

 private:
  void add_stream(Point point) noexcept;

  SmallVector<Point, 3> points_;
  bool complete_ = true;
};

}  // namespace sluice::detail
