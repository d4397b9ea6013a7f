#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/hold_list.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

/// Some of a capture's parts, with one bit for each.
using PartSet = std::uint64_t;

/// The blocks that recorded work allocates or uses. None goes back to its pool while the work may be
/// replayed, but a block that one part of the work is done with may serve a later part.
class RecordedMemory {
 public:
  /// One request that the work made, and the block that served it.
  struct Allocation {
    Block* block;
    std::size_t bytes;
  };

  /// Holds a block that `part` uses. If the heap runs out, `complete` is false from then on.
  void keep(Block& block, PartSet part) noexcept;
  /// The same for a block that `part` has just been given for `bytes`.
  void add(Block& block, std::size_t bytes, PartSet part);
  /// Makes spares of the work's own blocks that have no buffer left, or only of `only` if that is one.
  void recycle(const Counted* only) noexcept;
  /// The smallest spare that fits and that only the parts in `after` have used, or null.
  Block* take_spare(std::size_t bytes, PartSet after) noexcept;
  void release() noexcept;

  [[nodiscard]] bool complete() const noexcept { return complete_ && earlier_uses_.complete(); }
  /// Whether the work allocated the block.
  [[nodiscard]] bool owns(const Block* block) const noexcept;
  [[nodiscard]] const std::vector<Allocation>& allocations() const noexcept { return allocations_; }
  /// What the blocks' earlier owners queued, which every replay must follow.
  [[nodiscard]] const PointSet& earlier_uses() const noexcept { return earlier_uses_; }

 private:
  struct Use {
    PartSet parts = 0;
    bool own = false;
    bool spare = false;
  };

  HoldList blocks_;
  std::unordered_map<const Block*, Use> uses_;
  std::vector<Allocation> allocations_;
  PointSet earlier_uses_;
  bool complete_ = true;
};

}  // namespace sluice::detail
