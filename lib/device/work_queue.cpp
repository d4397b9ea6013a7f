#include "device/work_queue.hpp"

#include <utility>

namespace sluice::detail {

void WorkQueue::push(QueuedWork& work, std::uint64_t position) noexcept {
  work.position_ = position;
  if (work.may_free_memory) ++freeing_memory_;
  const std::scoped_lock lock{mutex_};
  // It nearly always goes last. Scopes that share the stream can overtake each other on the way here.
  QueuedWork** link = last_ != nullptr && last_->position_ < position ? &last_->next_ : &first_;
  while (*link != nullptr && (*link)->position_ < position) link = &(*link)->next_;
  work.next_ = std::exchange(*link, &work);
  if (work.next_ == nullptr) last_ = &work;
  if (position < oldest_) oldest_ = position;
  raise_to(newest_, position);
}

void WorkQueue::finish_up_to(std::uint64_t position) noexcept {
  if (!has_work_up_to(position)) return;
  std::unique_lock lock{mutex_};
  QueuedWork* work = first_;
  while (first_ != nullptr && first_->position_ <= position) first_ = first_->next_;
  const QueuedWork* const end = first_;
  if (first_ == nullptr) last_ = nullptr;
  lock.unlock();

  while (work != end) {
    QueuedWork& ended = *std::exchange(work, work->next_);
    const bool freed_memory = std::exchange(ended.may_free_memory, false);
    ended.holds.release_all();
    ended.finish();
    if (freed_memory) --freeing_memory_;
  }

  lock.lock();
  oldest_ = first_ != nullptr ? first_->position_ : none;
}

}  // namespace sluice::detail
