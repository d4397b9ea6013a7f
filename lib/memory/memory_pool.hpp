#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <sluice/async/executor.hpp>
#include <sluice/core/resource.hpp>
#include <sluice/memory/held_memory.hpp>

#include "device/device_set.hpp"
#include "memory/free_blocks.hpp"
#include "memory/segment_source.hpp"

namespace sluice::detail {

/// What the pools of one runtime share. Buffers keep it, through their pool, after the runtime has gone.
struct PoolServices {
  explicit PoolServices(std::shared_ptr<DeviceSet> owner) : devices{std::move(owner)} {}

  /// Runs a call that may synchronise, away from the dropping thread and the watcher. Once the runtime has
  /// closed there is no other thread, and it runs here.
  void defer(Task& task) noexcept {
    if (devices->health().closed()) {
      task.run();
    } else {
      janitor.post(task);
    }
  }

  std::shared_ptr<DeviceSet> devices;
  Ledger ledger{};
  ThreadPool janitor{1};
};

/// One allocation, as a pool is asked for it.
struct Request {
  std::size_t bytes;  ///< At least 1.
  Stream* stream;     ///< The stream that will use the block. It is null for pinned memory and for a warm-up.
  Account& account;
  FrameTally* frame = nullptr;  ///< The frame that it counts against, if any.
};

/// The memory of one device, or the pinned memory of all. It lends blocks that need no waiting, and has the
/// segments that it should not keep freed. Any threads may call at once.
class MemoryPool final : public Resource, public std::enable_shared_from_this<MemoryPool>, private Task {
 public:
  struct Settings {
    Space space;
    int device;  ///< For pinned memory, the one whose context allocates it.
    std::shared_ptr<Allocator> allocator;
    std::size_t max_bytes;
    std::optional<std::size_t> max_idle_bytes;  ///< By default, half of the device's memory.
    bool reuse_in_stream_order;
    bool count_bytes;       ///< Whether to keep the accounts' gauges.
    std::size_t index = 0;  ///< Among the runtime's pools.
  };

  MemoryPool(std::shared_ptr<PoolServices> services, const Settings& settings);
  ~MemoryPool() override = default;

  [[nodiscard]] std::size_t index() const noexcept { return settings_.index; }
  /// The device, or nothing for pinned memory.
  [[nodiscard]] std::optional<int> location() const noexcept;
  [[nodiscard]] bool serves(const DeviceSet& devices) const noexcept { return &devices_ == &devices; }
  [[nodiscard]] SegmentSource& source() noexcept { return source_; }
  /// Whether a block may serve a new buffer while its earlier uses are still queued.
  [[nodiscard]] bool reuses_in_stream_order() const noexcept {
    return settings_.reuse_in_stream_order && source_.cached();
  }
  /// The bytes that buffers and open scopes hold, adopted memory aside.
  [[nodiscard]] std::size_t lent_bytes() const noexcept { return lent_bytes_; }
  /// The segments that wait to be freed.
  [[nodiscard]] std::size_t pending_frees() const noexcept { return pending_frees_; }
  /// Whether some free block is still in use on the device, or some segment is about to be freed. It asks
  /// either about adopted memory or about the pool's own.
  [[nodiscard]] bool has_memory_on_its_way(bool adopted) const noexcept;

  // These three give a block with no references yet, or null. They go from the cheapest way to the dearest.

  /// Takes a free block.
  Block* reuse(const Request& request);
  /// Takes a new segment.
  Block* grow(const Request& request);
  /// For when those have failed. It frees idle segments to make room, on this thread. If `split_any`, it will
  /// also split a segment that is far too large.
  Block* make_room(const Request& request, bool split_any);

  /// Wraps someone else's memory, which counts as held but not towards the limit.
  Block& adopt(void* data, const Request& request, std::function<void()> deleter);

  /// Notes work that uses a lent block.
  void add_use(Block& block, Point use) noexcept;
  void add_uses(Block& block, const PointSet& uses) noexcept;
  [[nodiscard]] bool uses_have_ended(const Block& block) const noexcept;
  /// Keeps a lent block from being reused until all the work that is queued now has ended.
  void add_all_queued_work(Block& block);
  /// Takes back a block that has no references left. It never blocks.
  void put(Block& block) noexcept;

  /// Has idle segments freed in the background, if there are more than it should keep. It never blocks.
  void keep_to_idle_bound() noexcept;
  /// Frees idle segments on this thread, the longest idle first, until `bytes` are freed or none is left.
  /// Returns how many bytes it freed.
  std::size_t free_idle(std::size_t bytes = unlimited) noexcept;

  void list_held(std::vector<HeldMemory>& held) const;
  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

  /// The bytes that waiting allocations have asked for. The waiting line keeps it up to date.
  std::atomic<std::size_t> awaited_bytes{0};

 private:
  using Segments = std::list<Segment>;
  using Lock = std::unique_lock<std::mutex>;

  [[nodiscard]] Gauge& gauge(Account& account) const noexcept;
  [[nodiscard]] Segment::Kind kind_for(std::size_t bytes) const noexcept;
  [[nodiscard]] std::size_t segment_size_for(std::size_t bytes) const noexcept;
  [[nodiscard]] std::size_t idle_bound() const noexcept;
  [[nodiscard]] std::size_t idle_segment_bytes() const noexcept;
  template <class Visit>
  void for_each_block(Visit visit) const;

  Block* take(const Request& request, Segment::Kind kind, std::size_t largest_segment, bool any_used_segment);
  Block* add_segment(const Request& request, std::size_t size);
  Block& enrol(Segments& fresh, const Request& request, Point use) noexcept;
  Block& lend(Block& block, const Request& request) noexcept;
  std::size_t move_idle(Segments::iterator from, Segments& to, std::size_t bytes, bool singles_too) noexcept;
  /// Looks for segments to free among the unused ones from `from` on.
  void evict(Lock& lock, Segments::iterator from) noexcept;
  /// Makes the pending frees, on the janitor's thread.
  void run() noexcept override;

  std::shared_ptr<PoolServices> services_;
  DeviceSet& devices_;
  Settings settings_;
  SegmentSource source_;

  mutable std::mutex mutex_;
  FreeBlocks free_blocks_;
  Segments in_use_;   // Each has a block lent.
  Segments unused_;   // None has, though the device may still be using them. The longest unused is first.
  Segments to_free_;  // The janitor's. The first stays here while it is being freed.
  struct {
    std::size_t segments = 0;
    std::size_t bytes = 0;
  } being_freed_;                   // By calls of `free_idle`, each on its own thread.
  std::size_t free_bytes_ = 0;      // Of the free blocks in reusable segments.
  std::size_t unused_singles_ = 0;  // The segments in `unused_` that cannot be reused.
  std::size_t small_bytes_ = 0;
  std::array<std::size_t, 4> recent_sizes_{};  // The last few different sizes of new large segments.
  std::uint64_t hits_ = 0;
  bool closed_ = false;
  std::atomic<bool> over_idle_bound_{false};
  std::atomic<std::size_t> lent_bytes_{0};
  std::atomic<std::size_t> pending_frees_{0};
};

}  // namespace sluice::detail
