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

void ItemQueue::pop_flush() noexcept {
  if (flushed()) flushes_.pop_front();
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
