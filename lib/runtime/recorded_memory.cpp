#include "runtime/recorded_memory.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/raise.hpp"
#include "core/this_thread.hpp"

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
  allocations_.push_back({&block, bytes});
  Use& use = uses_.at(&block);
  use.own = true;
  use.allocation = allocations_.size() - 1;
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

Block* RecordedMemory::borrow(const SharedBlocks& shared, const MemoryPool& pool, std::size_t bytes) {
  const NoKeeper no_keeper;  // Another thread may drop a block's recordings while it is looked at here.
  SharedBlock best;
  for (const auto& known : shared) {
    SharedBlock held = known.lock();
    const Block* const block = held ? held->get() : nullptr;
    if (block == nullptr || &block->pool() != &pool || uses_.contains(block)) continue;
    // A much smaller buffer costs little in a new block, and leaves this one for a buffer that needs it.
    if (block->size < bytes || block->size / 16 > bytes) continue;
    if (!best || block->size < (*best)->size) best = std::move(held);
  }
  if (!best) return nullptr;
  shared_.push_back(best);
  uses_[best->get()].shared = true;
  return best->get();
}

void RecordedMemory::share_spares(SharedBlocks& shared) {
  std::erase_if(shared, [](const auto& known) { return known.expired(); });
  for (const Allocation& made : allocations_) {
    Use& use = uses_.at(made.block);
    if (!use.spare || std::exchange(use.shared, true)) continue;
    shared_.push_back(std::make_shared<const Ref<Block>>(made.block));
    blocks_.take_if([&](const Counted& held) { return &held == made.block; });
    made.block->release();
    shared.emplace_back(shared_.back());
  }
}

void RecordedMemory::release() noexcept {
  blocks_.release_all();
  shared_.clear();
}

std::vector<std::size_t> RecordedMemory::lasting() const {
  std::vector<std::size_t> indices;
  for (const auto& [block, use] : uses_) {
    if (use.own && !use.spare) indices.push_back(use.allocation);
  }
  return indices;
}

bool RecordedMemory::has_misplaced() const {
  constexpr std::size_t negligible = std::size_t{64} << 10;
  return std::ranges::any_of(lasting(), [&](std::size_t index) {
    const Allocation& made = allocations_[index];
    return uses_.at(made.block).shared || made.block->size - made.bytes > std::max(made.bytes, negligible);
  });
}

bool RecordedMemory::owns(const Block* block) const noexcept {
  const auto use = uses_.find(block);
  return use != uses_.end() && use->second.own;
}

}  // namespace sluice::detail
