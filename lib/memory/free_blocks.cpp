#include "memory/free_blocks.hpp"

#include <algorithm>
#include <utility>

#include "device/stream.hpp"
#include "memory/sizes.hpp"

namespace sluice::detail {
namespace {

bool is_usable(const Block* block, const Stream* stream) noexcept {
  if (block == nullptr || !block->free) return false;
  return stream != nullptr && !block->uses_must_end ? stream->is_after(block->uses) : block->uses.passed();
}

bool will_do(const Segment& segment, const FreeBlocks::Wish& wish) noexcept {
  return segment.size <= wish.largest_segment || (wish.any_used_segment && segment.lent > 0);
}

// Joining any others would keep each half from streams that could have had it.
bool are_alike(const Block& block, const Block* neighbour) noexcept {
  if (neighbour == nullptr || !neighbour->free || !block.uses.awaits_same_streams(neighbour->uses))
    return false;
  return block.uses.passed() || (!block.uses_must_end && !neighbour->uses_must_end);
}

// A free block whose uses have ended is nobody's.
void forget_ended_uses(Block& block) noexcept {
  if (!block.uses.passed()) return;
  block.uses.clear();
  block.uses_must_end = false;
  block.account = nullptr;
  block.buffers = block.asked_bytes = 0;
}

}  // namespace

void FreeBlocks::reserve() {
  while (spares_ == nullptr || spares_->after == nullptr) add_spare(*new Block);
}

Block* FreeBlocks::take(const Wish& wish) noexcept {
  Block* block = find(wish);
  if (block != nullptr) {
    extract(*block);
  } else {
    block = join_run(wish);
  }
  if (block != nullptr) split(*block, wish.bytes);
  return block;
}

Block* FreeBlocks::find(const Wish& wish) noexcept {
  const bool fits_exactly = latest_ != nullptr && latest_->segment->kind == wish.kind &&
                            latest_->size >= wish.bytes &&
                            sizes::block(wish.bytes, latest_->size) == latest_->size;
  if (fits_exactly && will_do(*latest_->segment, wish) && is_usable(latest_, wish.stream)) return latest_;
  index_latest();
  // Thousands of blocks may be pending on other streams. So after a few of one size, this tries only the one
  // that has been free the longest. If that finds nothing, `join_run` looks at them all.
  constexpr std::size_t tries_per_size = 16;
  const Block::Index& index = index_of(wish.kind);
  std::size_t size = 0;
  std::size_t tries = 0;
  for (auto fit = index.lower_bound(wish.bytes);
       fit != index.end() && (wish.any_used_segment || (*fit)->size <= wish.largest_segment); ++fit) {
    tries = std::exchange(size, (*fit)->size) == (*fit)->size ? tries + 1 : 0;
    if (tries == tries_per_size) fit = std::prev(index.lower_bound(size + 1));
    if (will_do(*(*fit)->segment, wish) && is_usable(*fit, wish.stream)) return *fit;
  }
  return nullptr;
}

// Neighbours that were unlike when they were freed may all be usable now, and large enough together.
Block* FreeBlocks::join_run(const Wish& wish) noexcept {
  for (Block* const first : index_of(wish.kind)) {
    if (first->segment->size < wish.bytes || !will_do(*first->segment, wish)) continue;
    if (!is_usable(first, wish.stream) || is_usable(first->before, wish.stream)) continue;
    std::size_t size = 0;
    for (const Block* next = first; size < wish.bytes && is_usable(next, wish.stream); next = next->after) {
      size += next->size;
    }
    if (size < wish.bytes) continue;
    extract(*first);
    while (first->size < wish.bytes) {
      extract(*first->after);
      absorb_next(*first);
    }
    return first;
  }
  return nullptr;
}

void FreeBlocks::put(Block& block) noexcept {
  Block* joined = &block;
  if (are_alike(block, block.after)) {
    extract(*block.after);
    absorb_next(block);
  }
  if (are_alike(block, block.before)) {
    joined = block.before;
    extract(*joined);
    absorb_next(*joined);
  }
  insert(*joined);
}

Block& FreeBlocks::add_segment(Segment& segment, std::size_t bytes, Point use) noexcept {
  Block& block = take_spare();
  segment.first = &block;
  block.segment = &segment;
  block.data = static_cast<std::byte*>(segment.data);
  block.size = segment.size;
  block.uses.add(use);
  if (block.reusable()) split(block, bytes);
  return block;
}

void FreeBlocks::remove_segment(Segment& segment) noexcept {
  for (Block* block = std::exchange(segment.first, nullptr); block != nullptr;) {
    extract(*block);
    add_spare(*std::exchange(block, block->after));
  }
}

void FreeBlocks::split(Block& block, std::size_t bytes) noexcept {
  forget_ended_uses(block);
  const std::size_t kept = sizes::block(bytes, block.size);
  if (kept == block.size) return;
  Block& rest = take_spare();
  rest.segment = block.segment;
  rest.data = block.data + kept;
  rest.size = std::exchange(block.size, kept) - kept;
  rest.uses.add(block.uses);
  rest.account = block.account;
  rest.asked_bytes = block.asked_bytes - std::min(block.asked_bytes, kept);
  rest.buffers = rest.asked_bytes > 0 ? std::max<std::size_t>(block.buffers, 2) - 1 : 0;
  rest.before = &block;
  rest.after = std::exchange(block.after, &rest);
  if (rest.after != nullptr) rest.after->before = &rest;
  insert(rest);
}

// Neither of the two is in the index.
void FreeBlocks::absorb_next(Block& block) noexcept {
  Block& next = *block.after;
  forget_ended_uses(block);
  forget_ended_uses(next);
  block.size += next.size;
  block.uses.add(next.uses);
  if (block.account == nullptr) block.account = next.account;
  block.buffers += next.buffers;
  block.asked_bytes += next.asked_bytes;
  block.after = next.after;
  if (block.after != nullptr) block.after->before = &block;
  add_spare(next);
}

void FreeBlocks::insert(Block& block) noexcept {
  block.free = true;
  block.freed_at = ++clock_;
  if (!block.reusable()) return;
  index_latest();
  latest_ = &block;
}

void FreeBlocks::index_latest() noexcept {
  if (Block* const block = std::exchange(latest_, nullptr))
    index_of(block->segment->kind).insert(std::move(block->index_node));
}

void FreeBlocks::extract(Block& block) noexcept {
  block.free = false;
  if (&block == latest_) {
    latest_ = nullptr;
  } else if (block.reusable()) {
    block.index_node = index_of(block.segment->kind).extract(&block);
  }
}

Block& FreeBlocks::take_spare() noexcept {
  Block& block = *std::exchange(spares_, spares_->after);
  block.before = block.after = nullptr;
  block.uses.clear();
  forget_ended_uses(block);
  return block;
}

void FreeBlocks::add_spare(Block& block) noexcept { block.after = std::exchange(spares_, &block); }

void FreeBlocks::take_spares_of(FreeBlocks& other) noexcept {
  if (spares_ == nullptr || spares_->after == nullptr) std::swap(spares_, other.spares_);
}

void FreeBlocks::delete_spares() noexcept {
  while (spares_ != nullptr) delete std::exchange(spares_, spares_->after);
}

}  // namespace sluice::detail
