#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "memory/block.hpp"

namespace sluice::detail {

/// The free blocks of one pool. It finds the best fit, and splits and joins blocks so that each piece keeps
/// every pending use of the memory that it covers. The pool's lock guards it.
class FreeBlocks {
 public:
  /// What an allocation can make do with.
  struct Wish {
    std::size_t bytes;
    Segment::Kind kind;
    const Stream* stream;  ///< If it is null, only blocks whose uses have ended will do.
    /// The largest segment that the block may come from, and may then keep from being freed.
    std::size_t largest_segment;
    /// Whether a larger segment will do if another block already keeps it.
    bool any_used_segment;
  };

  FreeBlocks() = default;
  ~FreeBlocks() { delete_spares(); }
  FreeBlocks(const FreeBlocks&) = delete;
  FreeBlocks& operator=(const FreeBlocks&) = delete;

  /// Makes sure that the next `take` or `add_segment` cannot fail.
  void reserve();

  /// Takes out the smallest block that will do, cut down to the wish. Returns null if there is none.
  Block* take(const Wish& wish) noexcept;
  /// Puts a block in, and joins it with each free neighbour that waits for the same streams.
  void put(Block& block) noexcept;

  /// Covers a new segment with blocks that have `use`, and returns the first, which has at least `bytes`.
  Block& add_segment(Segment& segment, std::size_t bytes, Point use) noexcept;
  /// Takes out all the blocks of a segment that has none lent.
  void remove_segment(Segment& segment) noexcept;

  void take_spares_of(FreeBlocks& other) noexcept;
  void delete_spares() noexcept;

 private:
  Block::Index& index_of(Segment::Kind kind) noexcept {
    return indices_[kind == Segment::Kind::small ? 0 : 1];
  }
  void insert(Block& block) noexcept;
  void index_latest() noexcept;
  void extract(Block& block) noexcept;
  Block* find(const Wish& wish) noexcept;
  Block* join_run(const Wish& wish) noexcept;
  void split(Block& block, std::size_t bytes) noexcept;
  void absorb_next(Block& block) noexcept;
  Block& take_spare() noexcept;
  void add_spare(Block& block) noexcept;

  std::array<Block::Index, 2> indices_;
  // The block that was freed last stays out of its index, since in a chain it is the next to be taken.
  Block* latest_ = nullptr;
  std::uint64_t clock_ = 0;
  Block* spares_ = nullptr;  // Objects that cover no memory, linked through `after`.
};

}  // namespace sluice::detail
