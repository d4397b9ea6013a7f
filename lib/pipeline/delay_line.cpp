#include "pipeline/delay_line.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

DelayLine::DelayLine(std::size_t delay, std::size_t lanes) : delay_{delay} {
  entries_.reserve(delay + lanes);
}

Step* DelayLine::send(std::uint64_t turn, Ref<CarriedValue> value) noexcept {
  Ref<CarriedValue> unreadable;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  if (crosses_cut(turn + delay_)) std::swap(value, unreadable);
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

bool DelayLine::crosses_cut(std::uint64_t receiver) const noexcept {
  return receiver >= series_begins_ && receiver - delay_ < series_begins_;
}

// A value's destructor is the user's code, so each goes with no lock held.
template <class Predicate>
void DelayLine::drop_values(Predicate is_unreadable) noexcept {
  while (true) {
    Ref<CarriedValue> dropped;
    const std::scoped_lock lock{mutex_};
    const auto entry = std::ranges::find_if(
        entries_, [&](const Entry& each) { return each.value && is_unreadable(each.turn); });
    if (entry == entries_.end()) return;
    std::swap(dropped, entry->value);
  }
}

void DelayLine::cut_after(std::uint64_t turn) noexcept {
  {
    const std::scoped_lock lock{mutex_};
    series_begins_ = std::max(series_begins_, turn + 1);
  }
  drop_values([this](std::uint64_t receiver) { return crosses_cut(receiver); });
}

void DelayLine::close() {
  drop_values([](std::uint64_t /*receiver*/) { return true; });
}

}  // namespace sluice::detail
