// Slices, and whether two views have any memory in common.
#include <cstdint>
#include <functional>
#include <map>

#include <sluice/memory/detail/view.hpp>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

/// Steps of several lengths, the longest first, and how many of each may be taken.
class ByteSteps {
 public:
  void add(const View& view) {
    for (std::size_t axis = 0; axis < view.layout.rank; ++axis) {
      add(view.layout.strides[axis] * view.element_bytes, view.layout.extents[axis] - 1);
    }
    add(1, view.element_bytes - 1);
  }

  /// Whether some of the steps add up to `distance`, or the search for them had to be given up.
  bool may_add_up_to(std::size_t distance) { return search(most_.begin(), distance, total_); }

 private:
  using Counts = std::map<std::size_t, std::size_t, std::greater<>>;

  void add(std::size_t length, std::size_t count) {
    if (length == 0 || count == 0) return;
    most_[length] += count;
    total_ += length * count;
  }

  // `available` is the sum of the steps from `step` on. The shorter steps must be able to make up the rest,
  // which among views of one array leaves at most two counts of each length to try.
  bool search(Counts::const_iterator step, std::size_t distance, std::size_t available) {
    if (distance == 0 || ++tries_ > most_tries) return true;
    if (distance > available) return false;
    const auto [length, most] = *step;
    const std::size_t shorter = available - length * most;
    for (std::size_t count = std::min(most, distance / length) + 1; count-- > 0;) {
      const std::size_t rest = distance - count * length;
      if (rest > shorter) break;
      if (search(std::next(step), rest, shorter)) return true;
    }
    return false;
  }

  static constexpr std::size_t most_tries = std::size_t{1} << 22;

  Counts most_;
  std::size_t total_ = 0;
  std::size_t tries_ = 0;
};

}  // namespace

Storage Storage::slice(std::size_t offset, std::size_t count, std::size_t size) const {
  auto* const first = static_cast<std::byte*>(data());
  const std::size_t available = bytes_ / size;
  if (offset > available || count > available - offset) {
    raise(ErrorKind::invalid_argument, "a slice of {} elements at {} reaches past the end of a buffer of {}",
          static_cast<std::int64_t>(count), static_cast<std::int64_t>(offset), available);
  }
  if (count == 0) return {{}, nullptr, 0, device_};
  Storage part{block_, first + offset * size, count * size, device_};
  part.offset_ = offset_ + offset * size;
  part.whole_bytes_ = sliced() ? whole_bytes_ : bytes_;
  part.checked_ = checked_;
  return part;
}

Storage Storage::whole() const {
  return {block_, static_cast<std::byte*>(data_) - offset_, sliced() ? whole_bytes_ : bytes_, device_};
}

// They share a byte if steps forward from this view's first byte, and steps back from the other's last, meet.
bool View::overlaps(const View& other) const {
  const std::size_t bytes = layout.span() * element_bytes;
  const std::size_t other_bytes = other.layout.span() * other.element_bytes;
  const auto first = reinterpret_cast<std::uintptr_t>(data());
  const auto other_first = reinterpret_cast<std::uintptr_t>(other.data());
  if (bytes == 0 || other_bytes == 0) return false;
  if (first >= other_first + other_bytes || other_first >= first + bytes) return false;
  ByteSteps steps;
  steps.add(*this);
  steps.add(other);
  return steps.may_add_up_to(other_first + other_bytes - 1 - first);
}

}  // namespace sluice::detail
