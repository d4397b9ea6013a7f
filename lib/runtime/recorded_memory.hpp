#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/hold_list.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

/// Some of a capture's parts, with one bit for each.
using PartSet = std::uint64_t;

/// One reference to a block, however many recordings have it. So the block's count still tells whether it has
/// a buffer.
using SharedBlock = std::shared_ptr<const Ref<Block>>;
/// The temporaries of some recordings that are never replayed at once. Each lasts while a recording has it.
using SharedBlocks = std::vector<SharedBlock::weak_type>;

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
  /// The smallest of `shared` in `pool` that fits and that the work does not have yet, or null.
  Block* borrow(const SharedBlocks& shared, const MemoryPool& pool, std::size_t bytes);
  /// Adds the spares to `shared`. It is for when the work is complete.
  void share_spares(SharedBlocks& shared);
  void release() noexcept;

  [[nodiscard]] bool complete() const noexcept { return complete_ && earlier_uses_.complete(); }
  /// Whether the work allocated the block.
  [[nodiscard]] bool owns(const Block* block) const noexcept;
  [[nodiscard]] const std::vector<Allocation>& allocations() const noexcept { return allocations_; }
  /// The indices of the allocations whose blocks have not been recycled since, such as the outputs.
  [[nodiscard]] std::vector<std::size_t> lasting() const;
  /// Whether one of those lies in a shared block, or in one that is far too large for it.
  [[nodiscard]] bool has_misplaced() const;
  /// Whether other work may use some of the blocks too.
  [[nodiscard]] bool shares() const noexcept { return !shared_.empty(); }
  /// What the blocks' earlier owners queued, which every replay must follow.
  [[nodiscard]] const PointSet& earlier_uses() const noexcept { return earlier_uses_; }

 private:
  struct Use {
    PartSet parts = 0;
    bool own = false;
    bool spare = false;
    bool shared = false;
    std::size_t allocation = 0;  ///< The latest that it served, if it is the work's own.
  };

  HoldList blocks_;  // All but the shared ones.
  std::vector<SharedBlock> shared_;
  std::unordered_map<const Block*, Use> uses_;
  std::vector<Allocation> allocations_;
  PointSet earlier_uses_;
  bool complete_ = true;
};

}  // namespace sluice::detail
