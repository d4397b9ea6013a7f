#include "pipeline/channels/item_queue.hpp"

#include <algorithm>
#include <iterator>

namespace sluice::detail {

void ItemQueue::push(Items& items, Items& gone) noexcept {
  while (!items.empty()) {
    items_.splice(items_.end(), items, items.begin());
    const auto newest = std::prev(items_.end());
    if (!newest->is_failure()) ++sent_;
    if (shut_) {
      remove(newest, gone);
      continue;
    }
    newest->position = end_++;
    if (when_full_ == WhenFull::wait || items_.size() <= limit_) continue;
    remove(when_full_ == WhenFull::drop_oldest ? items_.begin() : newest, gone);
  }
}

void ItemQueue::push_flush() {
  if (shut_) return;
  flushes_.push_back({end_, 1});
  merge_flushes();
}

// A flush joins the next if there is no item on either side of it, so no item's series changes.
void ItemQueue::merge_flushes() noexcept {
  auto item = items_.begin();
  for (auto flush = std::next(flushes_.begin()); flushes_.end() - flush >= 2;) {
    const std::uint64_t from = std::prev(flush)->position;
    Flush& next = *std::next(flush);
    while (item != items_.end() && item->position < from) ++item;
    const bool has_item = item != items_.end() && item->position < next.position;
    // A channel that waits gives up nothing unless something has been lost already.
    if (has_item || (when_full_ == WhenFull::wait && from == next.position)) {
      ++flush;
    } else {
      next.count += flush->count;
      flush = flushes_.erase(flush);
    }
  }
}

void ItemQueue::remove(Items::iterator item, Items& gone) noexcept {
  if (!item->given && !item->is_failure()) ++dropped_;
  gone.splice(gone.end(), items_, item);
}

Gap ItemQueue::find_gap(std::uint64_t size, std::uint64_t step, std::uint64_t count) const noexcept {
  std::uint64_t intact = 0;
  for (const Item& item : items_) {
    if (item.position >= begin_ + size) break;
    if (item.is_failure()) return {item.future, 1};
    if (item.position == begin_ + intact) ++intact;
  }
  if (intact == size) return {{}, 0};
  const auto after_loss = std::next(items_.begin(), static_cast<std::ptrdiff_t>(intact));
  const std::uint64_t loss_ends = (after_loss != items_.end() ? after_loss->position : end_) - begin_;
  return {{}, std::min(count, (loss_ends + step - 1) / step)};
}

void ItemQueue::give(std::uint64_t size, std::vector<FutureBase>& window) {
  for (auto item = items_.begin(); size > 0; ++item, --size) {
    window.emplace_back(Ref<FutureState>{item->future});
    item->given = true;
  }
}

void ItemQueue::advance(std::uint64_t count, std::uint64_t seen, Items& gone) noexcept {
  begin_ += count;
  seen_ = seen;
  while (!items_.empty() && items_.front().position < begin_) remove(items_.begin(), gone);
}

void ItemQueue::pop_flushes(std::uint64_t count) noexcept {
  if (!flushed()) return;
  flushes_.front().count -= count;
  if (flushes_.front().count == 0) flushes_.pop_front();
}

void ItemQueue::lose_all(Items& gone) noexcept {
  while (!items_.empty()) remove(items_.begin(), gone);
}

void ItemQueue::close(Items& gone) noexcept {
  shut();
  flushes_.clear();
  advance(available(), 0, gone);
}

}  // namespace sluice::detail
