#include "pipeline/delay_line.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

DelayLine::DelayLine(std::size_t delay, std::size_t lanes) : delay_{delay} {
  entries_.reserve(delay + lanes);
}

Step* DelayLine::send(std::uint64_t turn, Ref<CarriedValue> value) noexcept {
  const std::scoped_lock lock{mutex_};
  const auto entry = std::ranges::find(entries_, turn + delay_, &Entry::turn);
  if (entry == entries_.end()) {
    entries_.push_back({turn + delay_, std::move(value), nullptr});
    return nullptr;
  }
  entry->value = std::move(value);
  return entry->waiting;
}

std::optional<Ref<CarriedValue>> DelayLine::receive(std::uint64_t turn, Step& step) noexcept {
  if (turn < delay_) return Ref<CarriedValue>{};
  const std::scoped_lock lock{mutex_};
  const auto entry = std::ranges::find(entries_, turn, &Entry::turn);
  if (entry == entries_.end()) {
    entries_.push_back({turn, {}, &step});
    return std::nullopt;
  }
  Ref<CarriedValue> value = std::move(entry->value);
  entries_.erase(entry);
  return value;
}

}  // namespace sluice::detail
