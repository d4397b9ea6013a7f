#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <set>

#include <sluice/memory/buffer.hpp>

#include "device/point.hpp"
#include "memory/frame_tally.hpp"
#include "memory/ledger.hpp"

namespace sluice::detail {

class Block;
class MemoryPool;

/// One allocation from the allocator, or one piece of adopted memory. Its pool's lock guards it.
struct Segment {
  enum class Kind : std::uint8_t {
    small,    ///< It is split into small blocks, which would otherwise pin large segments.
    large,    ///< It is split into large blocks.
    single,   ///< It serves one buffer, and is then freed.
    adopted,  ///< It is the application's, and counts towards no limit.
  };

  std::shared_ptr<MemoryPool> pool;
  Kind kind = Kind::single;
  void* data = nullptr;
  std::size_t size = 0;
  std::function<void()> deleter{};  ///< Of adopted memory.
  Block* first = nullptr;
  std::size_t lent = 0;  ///< How many of its blocks are not free.
  std::list<Segment>::iterator entry{};
};

/// A range of a segment. Buffers and open scopes each count as a reference, and with none left the block is
/// free. The device may still be using it then, so it keeps the points of that work.
class Block final : public Counted {
 public:
  /// The smallest block comes first and, among equals, the one that was freed last.
  struct BestFit {
    using is_transparent = void;
    bool operator()(const Block* a, const Block* b) const noexcept {
      return a->size != b->size ? a->size < b->size : a->freed_at > b->freed_at;
    }
    bool operator()(const Block* block, std::size_t bytes) const noexcept { return block->size < bytes; }
  };
  using Index = std::set<Block*, BestFit>;

  Block();
  ~Block() override = default;

  [[nodiscard]] MemoryPool& pool() const noexcept { return *segment->pool; }
  [[nodiscard]] bool reusable() const noexcept {
    return segment->kind == Segment::Kind::small || segment->kind == Segment::Kind::large;
  }

  // These stay the same while the block is lent.
  Segment* segment = nullptr;
  std::byte* data = nullptr;
  std::size_t size = 0;
  /// The work of its earlier owners, which only the stream that allocated it is known to be ordered after.
  PointSet earlier_uses;

  // The pool's lock guards these.
  PointSet uses;
  /// Whether the uses must end before any stream may have it, even one that is ordered after them.
  bool uses_must_end = false;
  bool free = false;
  std::uint64_t freed_at = 0;
  Block* before = nullptr;
  Block* after = nullptr;
  Index::node_type index_node;  ///< It is kept here while out of the index, so that freeing cannot fail.

  // Whom it counts against. A free block keeps the first three for as long as its uses are pending.
  Account* account = nullptr;
  std::size_t buffers = 0;
  std::size_t asked_bytes = 0;
  FrameShare frame;

  /// The list of a scope that is known to have the block already.
  std::atomic<const void*> listed_in{nullptr};

 private:
  void unreferenced() noexcept override;
};

/// Null for an empty buffer.
inline Block* block_of(const Storage& storage) noexcept { return static_cast<Block*>(storage.block()); }

}  // namespace sluice::detail
