#include "async/cell_cache.hpp"

#include <algorithm>

namespace sluice::detail {

[[gnu::noinline]] void* CellCache::take_new() {
  void* const block = ::operator new(block_size);
  retain();
  return block;
}

void CellCache::warm_up(std::size_t count) {
  const std::scoped_lock lock{mutex_};
  for (; idle_count_ < std::min(count, max_idle_); ++idle_count_, ++misses_) {
    idle_ = ::new (::operator new(block_size)) Idle{idle_};
  }
}

void CellCache::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  const std::size_t in_use = references() - 1;
  stats.push_back({"futures", std::nullopt, hits_, misses_, in_use, idle_count_, in_use * block_size,
                   idle_count_ * block_size});
}

void CellCache::trim() { free_idle(); }

void CellCache::close() {
  {
    const std::scoped_lock lock{mutex_};
    max_idle_ = 0;
  }
  free_idle();
}

void CellCache::free_idle() noexcept {
  const std::scoped_lock lock{mutex_};
  while (idle_ != nullptr) ::operator delete(std::exchange(idle_, idle_->next));
  idle_count_ = 0;
}

}  // namespace sluice::detail
