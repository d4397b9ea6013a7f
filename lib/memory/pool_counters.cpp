// What a MemoryPool says of itself.
#include <algorithm>
#include <map>

#include "memory/memory_pool.hpp"

namespace sluice::detail {

// The caller holds the lock.
template <class Visit>
void MemoryPool::for_each_block(Visit visit) const {
  for (const Segments* segments : {&in_use_, &unused_}) {
    for (const Segment& segment : *segments) {
      for (const Block* block = segment.first; block != nullptr; block = block->after) visit(*block);
    }
  }
}

bool MemoryPool::has_memory_on_its_way(bool adopted) const noexcept {
  const auto counts = [adopted](const Segment& segment) {
    return (segment.kind == Segment::Kind::adopted) == adopted;
  };
  const std::scoped_lock lock{mutex_};
  bool found = std::ranges::any_of(to_free_, counts) || (!adopted && being_freed_.segments > 0);
  for_each_block([&](const Block& block) {
    found = found || (block.free && counts(*block.segment) && (!block.reusable() || !block.uses.passed()));
  });
  return found;
}

void MemoryPool::list_held(std::vector<HeldMemory>& held) const {
  std::map<std::string_view, HeldMemory> by_name;
  const std::scoped_lock lock{mutex_};
  for_each_block([&](const Block& block) {
    if (block.buffers == 0 || (block.free && block.uses.passed())) return;
    HeldMemory& sum = by_name[block.account->name];
    sum.buffers += block.buffers;
    sum.bytes += block.asked_bytes;
  });
  for (const auto& [name, sum] : by_name)
    held.push_back({std::string{name}, location(), sum.buffers, sum.bytes});
}

void MemoryPool::collect(std::vector<PoolStats>& stats) const {
  PoolStats ours{.name = location() ? "device memory" : "pinned memory",
                 .device = location(),
                 .misses = source_.allocations()};
  const std::scoped_lock lock{mutex_};
  ours.hits = hits_;
  for_each_block([&](const Block& block) {
    const bool idle = block.free && block.uses.passed();
    ++(idle ? ours.idle : ours.in_use);
    (idle ? ours.bytes_idle : ours.bytes_in_use) += block.size;
  });
  ours.freeing = to_free_.size() + being_freed_.segments;
  ours.bytes_freeing = being_freed_.bytes;
  for (const Segment& segment : to_free_) ours.bytes_freeing += segment.size;
  stats.push_back(std::move(ours));
}

}  // namespace sluice::detail
