#pragma once

#include <algorithm>
#include <map>

#include "core/hold_list.hpp"
#include "core/this_thread.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

/// The blocks that one open scope has allocated, used or dropped. It keeps each until the scope's work on it
/// has a point, and then leaves that point on the block.
class UsedBlocks {
 public:
  [[nodiscard]] bool empty() const noexcept { return blocks_.empty(); }

  /// Makes sure that the next `keep` cannot leak its block.
  void reserve_one() { blocks_.reserve_one(); }

  void keep(Block& block) noexcept {
    if (block.listed_in.load(std::memory_order_relaxed) == this) return;
    blocks_.keep(block);
    block.listed_in.store(this, std::memory_order_relaxed);
  }

  /// Lets go of all the blocks. The scope's work ends at `end`.
  void release_all(Point end) noexcept {
    while (!blocks_.empty()) release(static_cast<Block&>(blocks_.pop()), end);
  }

  /// Lets go of the blocks that have no buffer left, or only of `only` if that is one of them. `stream` is
  /// the scope's, if it has one.
  void recycle(Stream* stream, const Counted* only = nullptr) noexcept {
    const NoKeeper no_keeper;
    forget_repeats();
    const Point now = stream != nullptr ? stream->append() : Point{};
    blocks_.take_if([&](Counted& block) {
      return (only == nullptr || only == &block) && block.references() == 1 &&
             release(static_cast<Block&>(block), now);
    });
  }

  /// Leaks the blocks. This is for work whose end can never be known.
  void abandon() noexcept { blocks_.abandon(); }

  /// The bytes that it keeps in `pool`: all, or only those that `recycle` would let go of.
  [[nodiscard]] std::size_t bytes_in(const MemoryPool& pool, bool only_dropped) const {
    std::map<const Block*, std::size_t> entries;
    for (const Counted* block : blocks_) ++entries[static_cast<const Block*>(block)];
    std::size_t bytes = 0;
    for (const auto& [block, count] : entries) {
      if (&block->pool() != &pool || block->segment->kind == Segment::Kind::adopted) continue;
      if (!only_dropped || block->references() == count) bytes += block->size;
    }
    return bytes;
  }

 private:
  void unmark(Block& block) const noexcept {
    if (block.listed_in.load(std::memory_order_relaxed) == this)
      block.listed_in.store(nullptr, std::memory_order_relaxed);
  }

  // A block is listed again if another scope has taken over its mark in between.
  void forget_repeats() noexcept {
    for (Counted* block : blocks_) unmark(static_cast<Block&>(*block));
    blocks_.take_if([this](Counted& block) {
      const bool repeated =
          static_cast<Block&>(block).listed_in.exchange(this, std::memory_order_relaxed) == this;
      if (repeated) block.release();
      return repeated;
    });
  }

  bool release(Block& block, Point use) noexcept {
    unmark(block);
    if (use.stream != nullptr) block.pool().add_use(block, use);
    block.release();
    return true;
  }

  HoldList blocks_;
};

}  // namespace sluice::detail
