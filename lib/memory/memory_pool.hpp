#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <sluice/core/resource.hpp>
#include <sluice/memory/allocator.hpp>
#include <sluice/memory/buffer.hpp>
#include <sluice/memory/held_memory.hpp>

#include "device/device_set.hpp"
#include "memory/block_cache.hpp"

namespace sluice::detail {

/// What the pools of one runtime share. Buffers keep it, through their pool, after the runtime has gone.
struct MemoryServices {
  MemoryServices(std::vector<int> ids, std::size_t max_streams, Waiting waiting)
      : devices{std::move(ids), max_streams, waiting} {}

  /// Runs a call that may synchronise away from the dropping thread and the watcher; once the runtime has
  /// closed there is no other thread, and it runs here.
  void defer(Task& task) noexcept {
    if (devices.health().closed()) {
      task.run();
    } else {
      janitor.post(task);
    }
  }

  DeviceSet devices;
  Ledger ledger;
  ThreadPool janitor{1};
};

/// The memory of one device, or the pinned memory of all.
class MemoryPool final : public Resource, public std::enable_shared_from_this<MemoryPool>, private Task {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  struct Settings {
    Space space;
    int device;  ///< For pinned memory, the one whose context allocates it.
    std::shared_ptr<Allocator> allocator;
    std::size_t max_bytes;
    std::optional<std::size_t> max_idle_bytes;  ///< By default, half of the device's memory.
    /// Frees what it can, so that `bytes` may fit. Called only from inside `acquire`.
    std::function<void(std::size_t bytes)> reclaim;
    bool count_bytes = false;  ///< Whether to keep the accounts' gauges.
  };

  MemoryPool(std::shared_ptr<MemoryServices> services, Settings settings);
  ~MemoryPool() override = default;

  /// At least one byte, in a block with no references yet. Throws OutOfMemory.
  Block& acquire(std::size_t bytes, const Stream* stream, Account& account) {
    const unsigned shard = stream != nullptr ? stream->index() : 0;
    Block* block =
        cached_ && bytes <= SizeClass::largest ? cache_.take(SizeClass::of(bytes).index, shard) : nullptr;
    if (block == nullptr) block = &allocate(bytes, stream != nullptr ? stream->handle() : nullptr);
    block->shard = shard;
    lend(*block, bytes, account);
    return *block;
  }

  /// Wraps someone else's memory, which counts as held but not towards the limit.
  Block& adopt(void* data, std::size_t bytes, std::function<void()> deleter, Account& account);
  void warm_up(std::size_t bytes, std::size_t count);

  void put(Block& block) noexcept;
  void free(Block& block) noexcept;

  [[nodiscard]] MemoryServices& services() const noexcept { return *services_; }
  /// All that it has from the allocator, in use or not.
  [[nodiscard]] std::size_t reserved() const noexcept { return reserved_.load(std::memory_order_relaxed); }
  /// How much must be freed before `bytes` can be expected to fit.
  [[nodiscard]] std::size_t shortfall(std::size_t bytes) const noexcept;
  void list_held(std::vector<HeldMemory>& held) const;

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  [[nodiscard]] Gauge& gauge(Account& account) const noexcept {
    return settings_.space == Space::device ? account.device_bytes : account.pinned_bytes;
  }
  void lend(Block& block, std::size_t bytes, Account& account) const noexcept {
    if (settings_.count_bytes) [[unlikely]] {
      gauge(account).add(bytes);
    }
    block.bytes.store(bytes, std::memory_order_relaxed);
    block.account.store(&account, std::memory_order_release);
  }

  [[nodiscard]] std::optional<int> location() const noexcept;
  Block& allocate(std::size_t bytes, cudaStream_t stream);
  Block* try_allocate(std::size_t bytes, bool rounded, cudaStream_t stream);
  Block& enrol(std::unique_ptr<Block> block, std::list<Block*>& entry) noexcept;
  void free_all(Block* blocks) noexcept;
  /// Evicts, on the janitor.
  void run() noexcept override;

  std::shared_ptr<MemoryServices> services_;
  Settings settings_;
  bool cached_;
  std::atomic<std::size_t> max_idle_;
  std::atomic<std::size_t> reserved_{0};
  std::atomic<std::uint64_t> misses_{0};
  std::atomic<bool> evicting_{false};
  std::shared_ptr<MemoryPool> evictor_;  // Itself, while the janitor has its task.

  mutable std::mutex mutex_;
  std::list<Block*> blocks_;
  BlockCache cache_;
};

/// cudaHostAlloc, behind the cache or not.
std::shared_ptr<Allocator> pinned_allocator(bool cached);

}  // namespace sluice::detail
