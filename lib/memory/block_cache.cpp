#include "memory/block_cache.hpp"

#include <algorithm>
#include <limits>

namespace sluice::detail {
namespace {

constexpr std::uint64_t any_time = std::numeric_limits<std::uint64_t>::max();

}  // namespace

[[gnu::noinline]] Block* BlockCache::take_elsewhere(unsigned size_class, unsigned home) noexcept {
  for (unsigned i = 1; i < shard_count; ++i) {
    Shard& shard = shards_[(home + i) % shard_count];
    // Taking the lock of an empty shard would only hold up its own lane.
    if (shard.bytes.load(std::memory_order_relaxed) == 0) continue;
    if (Block* const block = shard.take(size_class)) return block;
  }
  return nullptr;
}

template <class Visit>
void BlockCache::for_each(Visit visit) const noexcept {
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    for (const Block* block : shard.idle) {
      for (; block != nullptr; block = block->next_idle) visit(*block);
    }
  }
}

std::size_t BlockCache::bytes() const noexcept {
  std::size_t total = 0;
  for (const Shard& shard : shards_) total += shard.bytes.load(std::memory_order_relaxed);
  return total;
}

Block* BlockCache::take_idle_since(std::uint64_t latest, std::size_t target) noexcept {
  Block* taken = nullptr;
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    for (Block*& head : shard.idle) {
      for (Block** link = &head; *link != nullptr && bytes() > target;) {
        Block& block = **link;
        if (block.idle_since > latest) {
          link = &block.next_idle;
          continue;
        }
        *link = std::exchange(block.next_idle, taken);
        shard.add_bytes(-block.capacity);
        taken = &block;
      }
    }
  }
  return taken;
}

Block* BlockCache::take_oldest(std::size_t target) noexcept {
  std::uint64_t oldest = any_time;
  for_each([&](const Block& block) { oldest = std::min(oldest, block.idle_since); });
  return take_idle_since(oldest, target);
}

Block* BlockCache::take_all() noexcept { return take_idle_since(any_time, 0); }

void BlockCache::close() noexcept {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    shard.closed = true;
  }
}

void BlockCache::count(PoolStats& stats) const noexcept {
  for_each([&](const Block& block) {
    ++stats.idle;
    stats.bytes_idle += block.capacity;
  });
  for (const Shard& shard : shards_) {
    const std::scoped_lock lock{shard.mutex};
    stats.hits += shard.hits;
  }
}

}  // namespace sluice::detail
