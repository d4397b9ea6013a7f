#include "async/state_cache.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/process.hpp"

namespace sluice::detail {

void* StateCache::take() {
  const std::scoped_lock lock{mutex_};
  void* block = nullptr;
  if (idle_ == nullptr) {
    block = ::operator new(block_size);
    ++misses_;
  } else {
    block = std::exchange(idle_, idle_->next);
    --idle_count_;
    ++hits_;
  }
  retain();
  return block;
}

void StateCache::put(void* block) noexcept {
  if (!process_running()) return;
  if (const std::scoped_lock lock{mutex_}; idle_count_ < max_idle_) {
    idle_ = ::new (block) Idle{idle_};
    ++idle_count_;
  } else {
    ::operator delete(block);
  }
  release();
}

void StateCache::warm_up(std::size_t count) {
  const std::scoped_lock lock{mutex_};
  for (; idle_count_ < std::min(count, max_idle_); ++idle_count_, ++misses_) {
    idle_ = ::new (::operator new(block_size)) Idle{idle_};
  }
}

void StateCache::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  const std::size_t in_use = references() - 1;
  stats.push_back({"futures", std::nullopt, hits_, misses_, in_use, idle_count_, in_use * block_size,
                   idle_count_ * block_size});
}

void StateCache::trim() { free_idle(); }

void StateCache::close() {
  {
    const std::scoped_lock lock{mutex_};
    max_idle_ = 0;
  }
  free_idle();
}

void StateCache::free_idle() noexcept {
  const std::scoped_lock lock{mutex_};
  while (idle_ != nullptr) ::operator delete(std::exchange(idle_, idle_->next));
  idle_count_ = 0;
}

}  // namespace sluice::detail
