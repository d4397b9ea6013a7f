// Lending blocks and taking them back. Freeing is in pool_frees.cpp, and the counters are in
// pool_counters.cpp.
#include "memory/memory_pool.hpp"

#include <algorithm>
#include <utility>

#include "memory/sizes.hpp"

namespace sluice::detail {

MemoryPool::MemoryPool(std::shared_ptr<PoolServices> services, const Settings& settings)
    : services_{std::move(services)},
      devices_{*services_->devices},
      settings_{settings},
      source_{settings.allocator, settings.device, settings.max_bytes, devices_.health()} {}

std::optional<int> MemoryPool::location() const noexcept {
  return settings_.space == Space::device ? std::optional{settings_.device} : std::nullopt;
}

Gauge& MemoryPool::gauge(Account& account) const noexcept {
  return settings_.space == Space::device ? account.device_bytes : account.pinned_bytes;
}

Segment::Kind MemoryPool::kind_for(std::size_t bytes) const noexcept {
  if (!source_.cached()) return Segment::Kind::single;
  return bytes < sizes::small ? Segment::Kind::small : Segment::Kind::large;
}

std::size_t MemoryPool::segment_size_for(std::size_t bytes) const noexcept {
  const Segment::Kind kind = kind_for(bytes);
  if (kind == Segment::Kind::single) return bytes;
  const std::scoped_lock lock{mutex_};
  if (kind == Segment::Kind::small) return sizes::small_segment(bytes, small_bytes_);
  const bool sizes_vary =
      recent_sizes_.back() != 0 && std::ranges::count(recent_sizes_, sizes::segment(bytes)) == 0;
  return sizes_vary ? sizes::varied_segment(bytes, source_.capacity()) : sizes::segment(bytes);
}

Block* MemoryPool::reuse(const Request& request) {
  const std::size_t largest_segment = sizes::largest_segment_for(request.bytes, source_.capacity());
  return take(request, kind_for(request.bytes), largest_segment, false);
}

Block* MemoryPool::take(const Request& request, Segment::Kind kind, std::size_t largest_segment,
                        bool any_used_segment) {
  if (!source_.cached()) return nullptr;
  const std::scoped_lock lock{mutex_};
  free_blocks_.reserve();
  const Stream* const stream = settings_.reuse_in_stream_order ? request.stream : nullptr;
  Block* const block = free_blocks_.take({request.bytes, kind, stream, largest_segment, any_used_segment});
  if (block == nullptr) return nullptr;
  if (block->segment->lent == 0) in_use_.splice(in_use_.end(), unused_, block->segment->entry);
  free_bytes_ -= block->size;
  ++hits_;
  return &lend(*block, request);
}

Block* MemoryPool::grow(const Request& request) {
  if (location() && (source_.cached() || source_.device_bytes() == unlimited)) source_.measure();
  const std::size_t size = segment_size_for(request.bytes);
  return add_segment(request, source_.taken() + size <= source_.capacity() ? size : request.bytes);
}

Block* MemoryPool::make_room(const Request& request, bool split_any) {
  const auto take_either_kind = [&](std::size_t largest_segment) {
    Block* const block = take(request, kind_for(request.bytes), largest_segment, true);
    const Segment::Kind other = request.bytes < sizes::small ? Segment::Kind::large : Segment::Kind::small;
    return block != nullptr ? block : take(request, other, largest_segment, true);
  };
  if (Block* block = take_either_kind(sizes::largest_segment_for(request.bytes, source_.capacity())))
    return block;

  const auto excess = [this](std::size_t bytes) {
    return std::max(source_.taken() + bytes, source_.max_bytes()) - source_.max_bytes();
  };
  const auto fits = [&] { return source_.taken() + request.bytes <= source_.capacity(); };
  if (excess(request.bytes) <= idle_segment_bytes()) {
    // Where only the limit is in the way, the other idle segments stay for the requests to come.
    if (excess(request.bytes) > 0) {
      free_idle(excess(segment_size_for(request.bytes)));
      if (Block* block = fits() ? grow(request) : nullptr) return block;
    }
    if (excess(request.bytes) == 0 && free_idle() > 0) source_.trim();
    if (location()) source_.measure();
    if (Block* block = fits() ? add_segment(request, request.bytes) : nullptr) return block;
  }
  return split_any ? take_either_kind(unlimited) : nullptr;
}

Block* MemoryPool::add_segment(const Request& request, std::size_t size) {
  Segments fresh;
  Segment& segment = fresh.emplace_back(Segment{shared_from_this(), kind_for(request.bytes), nullptr, size});
  // The block objects are made first, since memory that is still being allocated could not be freed again.
  FreeBlocks spares;
  spares.reserve();
  segment.data = source_.allocate(size, request.stream != nullptr ? request.stream->handle() : nullptr);
  if (segment.data == nullptr) return nullptr;
  const Point allocated =
      source_.stream_ordered() && request.stream != nullptr ? request.stream->append() : Point{};

  const std::scoped_lock lock{mutex_};
  free_blocks_.take_spares_of(spares);
  if (segment.kind == Segment::Kind::small) small_bytes_ += size;
  const std::size_t rounded = sizes::segment(request.bytes);
  if (segment.kind == Segment::Kind::large && std::ranges::count(recent_sizes_, rounded) == 0) {
    std::shift_right(recent_sizes_.begin(), recent_sizes_.end(), 1);
    recent_sizes_.front() = rounded;
  }
  return &enrol(fresh, request, allocated);
}

Block& MemoryPool::adopt(void* data, const Request& request, std::function<void()> deleter) {
  Segments fresh;
  fresh.push_back({shared_from_this(), Segment::Kind::adopted, data, request.bytes, std::move(deleter)});
  const std::scoped_lock lock{mutex_};
  free_blocks_.reserve();
  return enrol(fresh, request, {});
}

Block& MemoryPool::enrol(Segments& fresh, const Request& request, Point use) noexcept {
  Segment& segment = fresh.front();
  segment.entry = fresh.begin();
  in_use_.splice(in_use_.end(), fresh);
  Block& block = free_blocks_.add_segment(segment, request.bytes, use);
  free_bytes_ += segment.size - block.size;
  return lend(block, request);
}

Block& MemoryPool::lend(Block& block, const Request& request) noexcept {
  ++block.segment->lent;
  block.earlier_uses.clear();
  block.earlier_uses.add(block.uses);
  block.account = &request.account;
  block.buffers = 1;
  block.asked_bytes = request.bytes;
  if (settings_.count_bytes) gauge(request.account).add(request.bytes);
  if (block.segment->kind == Segment::Kind::adopted) return block;
  lent_bytes_ += block.size;
  if (request.frame != nullptr) {
    block.frame = {Ref{request.frame}, request.frame->frame()};
    request.frame->add(index(), block.size);
  }
  return block;
}

void MemoryPool::add_use(Block& block, Point use) noexcept {
  const std::scoped_lock lock{mutex_};
  block.uses.add(use);
}

void MemoryPool::add_uses(Block& block, const PointSet& uses) noexcept {
  // Only those who hold a lent block look at its uses, so the last of them needs no lock.
  std::unique_lock lock{mutex_, std::defer_lock};
  if (block.references() > 1) lock.lock();
  block.uses.add(uses);
}

bool MemoryPool::uses_have_ended(const Block& block) const noexcept {
  const std::scoped_lock lock{mutex_};
  return block.uses.passed();
}

void MemoryPool::add_all_queued_work(Block& block) {
  const std::vector<Stream*> streams = devices_.all_streams();
  const std::scoped_lock lock{mutex_};
  for (Stream* stream : streams) block.uses.add({stream, stream->work.newest()});
  block.uses_must_end = true;
}

void MemoryPool::put(Block& block) noexcept {
  Lock lock{mutex_};
  Segment& segment = *block.segment;
  if (settings_.count_bytes) gauge(*block.account).now -= block.asked_bytes;
  if (const FrameShare share = std::move(block.frame); share.tally) {
    share.tally->subtract(share.frame, index(), block.size);
  }
  if (segment.kind != Segment::Kind::adopted) lent_bytes_ -= block.size;
  // If the last search left work for the watcher, only this segment can have been added to what it saw.
  const bool searched = over_idle_bound_ && (free_bytes_ > idle_bound() || !block.reusable());
  if (block.reusable()) {
    free_bytes_ += block.size;
  } else {
    ++unused_singles_;
  }
  free_blocks_.put(block);
  if (--segment.lent == 0) unused_.splice(unused_.end(), in_use_, segment.entry);
  const auto added = segment.lent == 0 ? segment.entry : unused_.end();
  evict(lock, searched ? added : unused_.begin());
}

}  // namespace sluice::detail
