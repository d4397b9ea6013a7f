#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include <sluice/runtime/options.hpp>

#include "async/state_cache.hpp"
#include "memory/memory_manager.hpp"
#include "runtime/gate.hpp"
#include "runtime/hooks.hpp"

namespace sluice::detail {

/// All that a Runtime owns. Links share it, so it may outlive the Runtime, closed.
class RuntimeState {
 public:
  /// Keeps the runtime from closing for as long as it lives.
  class Entry {
   public:
    /// Throws unless the runtime is usable.
    explicit Entry(RuntimeState& state) : state_{state} {
      state.health().require_usable();
      if (!state.gate_.enter()) raise(ErrorKind::closed, "the runtime is closed");
    }
    ~Entry() { state_.gate_.leave(); }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    RuntimeState& state_;
  };

  explicit RuntimeState(RuntimeOptions options);
  ~RuntimeState();
  RuntimeState(const RuntimeState&) = delete;
  RuntimeState& operator=(const RuntimeState&) = delete;

  [[nodiscard]] DeviceSet& devices() const noexcept { return *devices_; }
  /// Products and buffers keep the devices' timelines, on which they have points, after the runtime has gone.
  [[nodiscard]] const std::shared_ptr<DeviceSet>& shared_devices() const noexcept { return devices_; }
  [[nodiscard]] Health& health() const noexcept { return devices_->health(); }
  [[nodiscard]] MemoryManager& memory() noexcept { return memory_; }
  [[nodiscard]] Ledger& ledger() const noexcept { return memory_.services().ledger; }
  [[nodiscard]] const std::shared_ptr<Executor>& executor() const noexcept { return executor_; }
  [[nodiscard]] StateCache& futures() const noexcept { return *futures_; }
  /// Null unless one of the ObserveOptions is on.
  [[nodiscard]] RuntimeHooks* hooks() const noexcept { return hooks_.get(); }
  /// Null unless the checking mode is on.
  [[nodiscard]] CheckHooks* checks() const noexcept { return hooks_ ? hooks_->checks() : nullptr; }
  /// Why pipelines replay nothing; empty if they do.
  [[nodiscard]] std::string_view why_no_replay() const noexcept { return why_no_replay_; }
  /// Whether the calling thread may start new work.
  [[nodiscard]] bool admits_work() const noexcept { return gate_.admits() && health().usable(); }

  void attach(std::weak_ptr<Resource> resource);
  void drain();
  void trim();
  void close();

  [[nodiscard]] std::vector<PoolStats> pool_stats();
  [[nodiscard]] std::vector<HeldMemory> held_memory() const;

 private:
  void add_memory_pools(const RuntimeOptions& options, bool exact);
  std::vector<std::shared_ptr<Resource>> attached();
  void sweep(void (Resource::*action)());

  std::shared_ptr<DeviceSet> devices_;
  MemoryManager memory_;
  std::unique_ptr<RuntimeHooks> hooks_;
  std::string_view why_no_replay_;
  Ref<StateCache> futures_;
  std::shared_ptr<ThreadPool> own_executor_;
  std::shared_ptr<Executor> executor_;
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
