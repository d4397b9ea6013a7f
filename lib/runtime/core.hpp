#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <sluice/runtime/options.hpp>

#include "async/cell_cache.hpp"
#include "memory/memory_pool.hpp"
#include "runtime/gate.hpp"

namespace sluice::detail {

class Observer;

/// All that a Runtime owns. Links share it, so it may outlive the Runtime, closed.
class Core {
 public:
  /// Keeps the runtime from closing for as long as it lives.
  class Entry {
   public:
    /// Throws unless the runtime is usable.
    explicit Entry(Core& core) : core_{core} {
      core.health().require_usable();
      if (!core.gate_.enter()) raise(ErrorKind::closed, "the runtime is closed");
    }
    ~Entry() { core_.gate_.leave(); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    Core& core_;
  };

  explicit Core(RuntimeOptions options);
  ~Core();
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[nodiscard]] MemoryServices& services() const noexcept { return *services_; }
  [[nodiscard]] DeviceSet& devices() const noexcept { return services_->devices; }
  [[nodiscard]] Health& health() const noexcept { return devices().health(); }
  [[nodiscard]] const std::shared_ptr<Executor>& executor() const noexcept { return executor_; }
  [[nodiscard]] CellCache& cells() const noexcept { return *cells_; }
  [[nodiscard]] bool closing() const noexcept { return gate_.is_closing(); }
  /// Null unless one of the ObserveOptions is on.
  [[nodiscard]] Observer* observer() const noexcept { return observer_.get(); }

  /// `device` is one of the set's.
  [[nodiscard]] MemoryPool& memory(int device) const noexcept {
    return *memory_[static_cast<std::size_t>(device)];
  }
  /// Throws if there is no device.
  [[nodiscard]] MemoryPool& pinned() const {
    static_cast<void>(devices().first());
    return *pinned_;
  }

  void attach(std::weak_ptr<Resource> resource);
  void reclaim(MemoryPool& pool, std::size_t bytes);
  void drain();
  void trim();
  void close();

  [[nodiscard]] std::vector<PoolStats> pool_stats();
  [[nodiscard]] std::vector<HeldMemory> held_memory() const;

 private:
  std::shared_ptr<MemoryPool> make_pool(MemoryPool::Settings settings);
  std::vector<std::shared_ptr<Resource>> attached();
  void sweep(void (Resource::*action)());

  std::shared_ptr<MemoryServices> services_;
  std::unique_ptr<Observer> observer_;
  Ref<CellCache> cells_;
  std::chrono::milliseconds reclaim_wait_;
  std::shared_ptr<ThreadPool> own_executor_;
  std::shared_ptr<Executor> executor_;
  std::vector<std::shared_ptr<MemoryPool>> memory_;  // By device id.
  std::shared_ptr<MemoryPool> pinned_;
  std::vector<MemoryPool*> memory_pools_;
  std::vector<Resource*> own_resources_;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Resource>> attached_;
  std::atomic<bool> emptied_{false};
  Gate gate_;
};

/// The bytes in `count` elements of `size`. Throws if that overflows.
inline std::size_t byte_count(std::size_t count, std::size_t size) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) {
    raise(ErrorKind::invalid_argument, "{} elements of {} bytes are more than can be addressed", count, size);
  }
  return bytes;
}

}  // namespace sluice::detail
