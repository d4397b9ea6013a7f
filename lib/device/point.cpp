#include "device/point.hpp"

#include <algorithm>

#include "device/stream.hpp"

namespace sluice::detail {

bool Point::passed() const noexcept { return stream == nullptr || stream->timeline.passed() >= position; }

bool PointSet::passed() const noexcept { return complete_ && std::ranges::all_of(points_, &Point::passed); }

bool PointSet::reaches(Point point) const noexcept {
  return std::ranges::any_of(
      points_, [point](Point own) { return own.stream == point.stream && own.position >= point.position; });
}

bool PointSet::awaits_same_streams(const PointSet& other) const noexcept {
  const auto within = [](const PointSet& some, const PointSet& all) {
    return std::ranges::all_of(some, [&](Point point) {
      return point.passed() || all.reaches({point.stream, point.stream->timeline.passed() + 1});
    });
  };
  return complete_ && other.complete_ && within(*this, other) && within(other, *this);
}

void PointSet::add(Point point) noexcept {
  for (Point& own : points_) {
    if (own.stream != point.stream) continue;
    own.position = std::max(own.position, point.position);
    return;
  }
  if (!point.passed()) add_stream(point);
}

void PointSet::add_stream(Point point) noexcept {
  if (points_.full()) points_.erase_if([](Point own) { return own.passed(); });
  if (points_.try_reserve(1)) {
    points_.push(point);
  } else {
    complete_ = false;
  }
}

void PointSet::add(const PointSet& other) noexcept {
  for (const Point point : other) add(point);
  complete_ = complete_ && other.complete_;
}

}  // namespace sluice::detail
