// How a MemoryPool gives segments back.
#include <utility>

#include "memory/memory_pool.hpp"

namespace sluice::detail {
namespace {

bool has_ended(const Segment& segment) noexcept {
  for (const Block* block = segment.first; block != nullptr; block = block->after) {
    if (!block->uses.passed()) return false;
  }
  return true;
}

}  // namespace

std::size_t MemoryPool::idle_bound() const noexcept {
  // After a fault, work has ended without being seen to, so nothing is kept for reuse.
  if (closed_ || devices_.health().faulted()) return 0;
  return settings_.max_idle_bytes.value_or(source_.device_bytes() / 2);
}

std::size_t MemoryPool::idle_segment_bytes() const noexcept {
  const std::scoped_lock lock{mutex_};
  std::size_t bytes = 0;
  for (const Segment& segment : unused_)
    bytes += segment.first->reusable() && has_ended(segment) ? segment.size : 0;
  return bytes;
}

// Moves segments whose work has ended out of `unused_`: reusable ones until they come to `bytes`, and the
// others if `singles_too`. Returns the bytes of the reusable ones.
std::size_t MemoryPool::move_idle(Segments::iterator from, Segments& to, std::size_t bytes,
                                  bool singles_too) noexcept {
  std::size_t moved = 0;
  for (auto next = from; next != unused_.end() && (moved < bytes || (singles_too && unused_singles_ > 0));) {
    Segment& segment = *next++;
    const bool reusable = segment.first->reusable();
    // A closed runtime has no work left, whatever a set of uses that is incomplete may say.
    if (!(reusable ? moved < bytes : singles_too) || !(closed_ || has_ended(segment))) continue;
    if (reusable) {
      moved += segment.size;
      free_bytes_ -= segment.size;
    } else {
      --unused_singles_;
    }
    if (segment.kind == Segment::Kind::small) small_bytes_ -= segment.size;
    free_blocks_.remove_segment(segment);
    to.splice(to.end(), unused_, segment.entry);
  }
  return moved;
}

void MemoryPool::keep_to_idle_bound() noexcept {
  if (!over_idle_bound_ && !devices_.health().faulted()) return;
  Lock lock{mutex_};
  evict(lock, unused_.begin());
}

// The pool may be gone when this returns.
void MemoryPool::evict(Lock& lock, Segments::iterator from) noexcept {
  const std::size_t bound = idle_bound();
  if (free_bytes_ <= bound && unused_singles_ == 0) {
    if (over_idle_bound_) over_idle_bound_ = false;
    return;
  }
  // It is set first, so that work which ends from now on brings the watcher back here.
  over_idle_bound_ = true;
  const bool janitor_has_task = !to_free_.empty();
  move_idle(from, to_free_, free_bytes_ - std::min(free_bytes_, bound), true);
  pending_frees_ = to_free_.size();
  if (janitor_has_task || to_free_.empty()) return;
  const std::shared_ptr<PoolServices> services = services_;
  lock.unlock();
  services->defer(*this);
}

void MemoryPool::run() noexcept {
  const std::shared_ptr<MemoryPool> self = shared_from_this();
  Lock lock{mutex_};
  for (bool more = true; more;) {
    Segment& segment = to_free_.front();
    lock.unlock();
    source_.free(segment);
    segment.deleter = nullptr;  // What it captured is the user's, so it goes under no lock.
    lock.lock();
    to_free_.pop_front();
    pending_frees_ = to_free_.size();
    more = !to_free_.empty();
  }
}

std::size_t MemoryPool::free_idle(std::size_t bytes) noexcept {
  Segments idle;
  Lock lock{mutex_};
  const std::size_t moved = move_idle(unused_.begin(), idle, bytes, false);
  if (idle.empty()) return 0;
  being_freed_.segments += idle.size();
  being_freed_.bytes += moved;
  lock.unlock();
  for (Segment& segment : idle) source_.free(segment);
  lock.lock();
  being_freed_.segments -= idle.size();
  being_freed_.bytes -= moved;
  lock.unlock();
  return moved;
}

void MemoryPool::trim() {
  free_idle();
  source_.trim();
  const std::scoped_lock lock{mutex_};
  free_blocks_.delete_spares();
}

void MemoryPool::close() {
  {
    Lock lock{mutex_};
    closed_ = true;
    evict(lock, unused_.begin());
  }
  trim();
}

}  // namespace sluice::detail
