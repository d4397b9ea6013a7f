#include "runtime/recorded_memory.hpp"

#include <new>

#include "core/raise.hpp"

namespace sluice::detail {

void RecordedMemory::keep(Block& block, PartSet part) noexcept {
  if (!uses_.contains(&block)) {
    blocks_.keep(block);
    earlier_uses_.add(block.earlier_uses);
  }
  if (caught([&] { uses_[&block].parts |= part; })) complete_ = false;
}

void RecordedMemory::add(Block& block, std::size_t bytes, PartSet part) {
  keep(block, part);
  if (!complete_) throw std::bad_alloc{};
  uses_.at(&block).own = true;
  allocations_.push_back({&block, bytes});
}

// The host writes pinned memory while the work is recorded, so each such block serves one buffer only.
void RecordedMemory::recycle(const Counted* only) noexcept {
  for (auto& [block, use] : uses_) {
    if ((only == nullptr || only == block) && use.own && block->references() == 1 &&
        block->pool().reuses_in_stream_order()) {
      use.spare = true;
    }
  }
}

Block* RecordedMemory::take_spare(std::size_t bytes, PartSet after) noexcept {
  Block* best = nullptr;
  for (const Allocation& made : allocations_) {
    const Use& use = uses_.find(made.block)->second;
    if (!use.spare || (use.parts & ~after) != 0 || made.block->size < bytes) continue;
    if (best == nullptr || made.block->size < best->size) best = made.block;
  }
  if (best != nullptr) uses_.find(best)->second.spare = false;
  return best;
}

void RecordedMemory::release() noexcept { blocks_.release_all(); }

bool RecordedMemory::owns(const Block* block) const noexcept {
  const auto use = uses_.find(block);
  return use != uses_.end() && use->second.own;
}

}  // namespace sluice::detail
