#include "memory/memory_pool.hpp"

#include <algorithm>
#include <map>
#include <new>

#include <sluice/device/device_guard.hpp>

#include "core/this_thread.hpp"

namespace sluice::detail {

MemoryPool::MemoryPool(std::shared_ptr<MemoryServices> services, Settings settings)
    : services_{std::move(services)},
      settings_{std::move(settings)},
      cached_{settings_.allocator->cached()},
      max_idle_{settings_.max_idle_bytes.value_or(unlimited)} {}

std::optional<int> MemoryPool::location() const noexcept {
  return settings_.space == Space::device ? std::optional{settings_.device} : std::nullopt;
}

std::size_t MemoryPool::shortfall(std::size_t bytes) const noexcept {
  const std::size_t room = settings_.max_bytes - std::min(settings_.max_bytes, reserved());
  return bytes > room ? bytes - room : bytes;
}

Block& MemoryPool::allocate(std::size_t bytes, cudaStream_t stream) {
  const DeviceGuard guard{settings_.device};
  if (!settings_.max_idle_bytes && max_idle_ == unlimited) {
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
    max_idle_ = total_bytes / 2;
  }
  const auto fits = [this](std::size_t size) {
    return size <= std::min(settings_.max_bytes, SizeClass::largest);
  };
  if (fits(bytes)) {
    const bool rounded = cached_ && fits(SizeClass::of(bytes).bytes);
    if (Block* block = try_allocate(bytes, rounded, stream)) return *block;
    settings_.reclaim(bytes);
    // Unrounded, since the rounding may be all that does not fit.
    if (Block* block = try_allocate(bytes, false, stream)) return *block;
  }
  throw OutOfMemory{fmt::format(
      "out of {}: asked for {} bytes, with {} in use{}",
      location() ? fmt::format("memory on device {}", settings_.device) : "pinned memory", bytes,
      reserved() - std::min(reserved(), cache_.bytes()),
      settings_.max_bytes == unlimited ? "" : fmt::format(" and a limit of {}", settings_.max_bytes))};
}

Block* MemoryPool::try_allocate(std::size_t bytes, bool rounded, cudaStream_t stream) {
  auto block = std::make_unique<Block>(shared_from_this());
  std::list<Block*> entry{block.get()};
  const SizeClass size = SizeClass::of(bytes);
  block->capacity = rounded ? size.bytes : bytes;
  if (cached_ && block->capacity == size.bytes) block->size_class = size.index;

  std::exception_ptr error;
  if (reserved_.fetch_add(block->capacity) + block->capacity <= settings_.max_bytes) {
    try {
      block->data = settings_.allocator->allocate(settings_.device, block->capacity, stream);
    } catch (const OutOfMemory&) {     // As good as null.
    } catch (const std::bad_alloc&) {  // Likewise.
    } catch (...) {
      error = std::current_exception();
    }
  }
  if (block->data != nullptr) {
    ++misses_;
    return &enrol(std::move(block), entry);
  }
  reserved_ -= block->capacity;
  static_cast<void>(cudaGetLastError());  // The caller's allocator may have left its failure behind.
  if (error) std::rethrow_exception(error);
  return nullptr;
}

Block& MemoryPool::enrol(std::unique_ptr<Block> block, std::list<Block*>& entry) noexcept {
  block->entry = entry.begin();
  const std::scoped_lock lock{mutex_};
  blocks_.splice(blocks_.end(), entry);
  return *block.release();
}

Block& MemoryPool::adopt(void* data, std::size_t bytes, std::function<void()> deleter, Account& account) {
  auto block = std::make_unique<Block>(shared_from_this());
  std::list<Block*> entry{block.get()};
  block->data = data;
  block->deleter = std::move(deleter);
  lend(*block, bytes, account);
  return enrol(std::move(block), entry);
}

void MemoryPool::warm_up(std::size_t bytes, std::size_t count) {
  if (!cached_ || bytes == 0) return;
  Account& account = services_->ledger.open("warm-up");
  std::vector<Ref<Block>> blocks(count);
  for (auto& block : blocks) block = Ref{&acquire(bytes, nullptr, account)};
}

void MemoryPool::put(Block& block) noexcept {
  if (settings_.count_bytes) [[unlikely]] {
    gauge(*block.account).now -= block.bytes;
  }
  block.account.store(nullptr, std::memory_order_relaxed);
  block.idle_since = misses_.load(std::memory_order_relaxed);
  // After a fault, work has ended without being seen to, so nothing is reused.
  if (block.size_class == Block::uncached || services_->devices.health().faulted())
    return services_->defer(block);
  const std::size_t max_idle = max_idle_.load(std::memory_order_relaxed);
  // Asked first: once the block is in the cache, a close may free it and this pool with it.
  const bool evict = reserved() > max_idle && cache_.bytes() + block.capacity > max_idle;
  const std::shared_ptr<MemoryPool> self = evict ? block.pool : nullptr;
  if (!cache_.put(block)) return services_->defer(block);
  if (evict && !evicting_.exchange(true)) {
    evictor_ = self;
    services_->defer(*this);
  }
}

void MemoryPool::run() noexcept {
  const std::shared_ptr<MemoryPool> self = std::move(evictor_);
  evicting_ = false;
  while (process_running() && cache_.bytes() > max_idle_) free_all(cache_.take_oldest(max_idle_));
}

void MemoryPool::free(Block& block) noexcept {
  if (!process_running()) return;
  Health& health = services_->devices.health();
  if (health.lost_track()) return;
  const std::unique_ptr<Block> owned{&block};
  {
    const std::scoped_lock lock{mutex_};
    blocks_.erase(block.entry);
  }
  std::optional<DeviceGuard> guard;
  health.clean_up([&] { guard.emplace(settings_.device); });
  health.clean_up([&] {
    if (block.deleter) {
      block.deleter();
    } else if (block.capacity > 0) {
      settings_.allocator->deallocate(settings_.device, block.data, block.capacity);
    }
  });
  reserved_ -= block.capacity;
}

void MemoryPool::free_all(Block* blocks) noexcept {
  while (blocks != nullptr) free(*std::exchange(blocks, blocks->next_idle));
}

void MemoryPool::trim() {
  free_all(cache_.take_all());
  if (misses_ == 0) return;  // An unused device has no context, and gets none.
  services_->devices.health().clean_up([this] {
    const DeviceGuard guard{settings_.device};
    settings_.allocator->trim(settings_.device);
  });
}

void MemoryPool::close() {
  cache_.close();
  trim();
}

void MemoryPool::list_held(std::vector<HeldMemory>& held) const {
  std::map<std::string_view, HeldMemory> by_name;
  const std::scoped_lock lock{mutex_};
  for (const Block* block : blocks_) {
    if (const Account* account = block->account.load(std::memory_order_acquire)) {
      HeldMemory& sum = by_name[account->name];
      ++sum.buffers;
      sum.bytes += block->bytes.load(std::memory_order_relaxed);
    }
  }
  for (const auto& [name, sum] : by_name)
    held.push_back({std::string{name}, location(), sum.buffers, sum.bytes});
}

void MemoryPool::collect(std::vector<PoolStats>& stats) const {
  PoolStats ours{
      .name = location() ? "device memory" : "pinned memory", .device = location(), .misses = misses_};
  cache_.count(ours);
  const std::scoped_lock lock{mutex_};
  for (const Block* block : blocks_) {
    if (block->account.load(std::memory_order_relaxed) == nullptr) continue;
    ++ours.in_use;
    ours.bytes_in_use += std::max(block->capacity, block->bytes.load(std::memory_order_relaxed));
  }
  stats.push_back(std::move(ours));
}

}  // namespace sluice::detail
