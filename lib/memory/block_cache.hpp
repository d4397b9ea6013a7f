#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <utility>

#include <sluice/core/resource.hpp>

#include "core/futex.hpp"
#include "memory/block.hpp"
#include "memory/size_class.hpp"

namespace sluice::detail {

/// Idle blocks by size. Each stream has a home shard, so lanes on different threads rarely meet; a block can
/// still go to any stream, since none is using it.
class BlockCache {
 public:
  Block* take(unsigned size_class, unsigned home) noexcept {
    Block* const block = shards_[home % shard_count].take(size_class);
    return block != nullptr ? block : take_elsewhere(size_class, home);
  }

  /// False once closed.
  bool put(Block& block) noexcept {
    Shard& shard = shards_[block.shard % shard_count];
    const std::scoped_lock lock{shard.mutex};
    if (shard.closed) return false;
    block.next_idle = std::exchange(shard.idle[block.size_class], &block);
    shard.add_bytes(block.capacity);
    return true;
  }

  [[nodiscard]] std::size_t bytes() const noexcept;
  /// Removes those of the longest idle blocks that keep it above `target` bytes, linked through `next_idle`.
  Block* take_oldest(std::size_t target) noexcept;
  Block* take_all() noexcept;
  void close() noexcept;
  /// Fills in the hits and what is idle.
  void count(PoolStats& stats) const noexcept;

 private:
  static constexpr unsigned shard_count = 8;

  struct alignas(64) Shard {
    Block* take(unsigned size_class) noexcept {
      const std::scoped_lock lock{mutex};
      Block* const block = idle[size_class];
      if (block == nullptr) return nullptr;
      idle[size_class] = block->next_idle;
      add_bytes(-block->capacity);
      ++hits;
      return block;
    }
    void add_bytes(std::size_t change) noexcept {
      bytes.store(bytes.load(std::memory_order_relaxed) + change, std::memory_order_relaxed);
    }

    mutable Mutex mutex;
    std::atomic<std::size_t> bytes{0};
    std::uint64_t hits = 0;
    bool closed = false;
    std::array<Block*, SizeClass::count> idle{};
  };

  Block* take_elsewhere(unsigned size_class, unsigned home) noexcept;
  template <class Visit>
  void for_each(Visit visit) const noexcept;
  Block* take_idle_since(std::uint64_t latest, std::size_t target) noexcept;

  std::array<Shard, shard_count> shards_;
};

}  // namespace sluice::detail
