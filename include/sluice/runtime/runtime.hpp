#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <sluice/core/error.hpp>
#include <sluice/memory/held_memory.hpp>
#include <sluice/runtime/producer_stats.hpp>
#include <sluice/runtime/runtime_link.hpp>

namespace sluice {

/// Owns the pools of streams, events and memory, and the completion watcher. Several may coexist. A device
/// gets a context only when work first needs it. Any threads may call at once.
class SLUICE_API Runtime {
 public:
  /// Starts CUDA, which may block. With no GPU or driver it has no devices, and runs only host work. Throws
  /// if an option is invalid or names a device that is not there.
  explicit Runtime(RuntimeOptions options = {});
  /// Closes the runtime. Futures, buffers, pools and pipelines may outlive it. If the destructor runs inside
  /// a scope or on the completion watcher, the closing goes on in the background. During exit or in a forked
  /// child, the runtime is leaked.
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  /// Calls `function(Context&)` at once, on this thread, and gives a future of what it returns, ready when
  /// the work it queued has ended. Any error goes into that future: an exception, a bad launch, a closed
  /// runtime. The thread's current device is left as it was.
  template <class F>
  auto enqueue(F&& function) {
    return detail::enqueue(*state_, {}, function);
  }
  template <class F>
  auto enqueue(const ScopeOptions& options, F&& function) {
    return detail::enqueue(*state_, options, function);
  }

  /// Uninitialised pinned memory, to fill before a scope uploads it. Blocks if it misses the cache. Throws
  /// OutOfMemory.
  template <class T>
  [[nodiscard]] HostBuffer<T> allocate_host(std::size_t count) {
    return HostBuffer<T>{detail::passkey, allocate_pinned(count, sizeof(T))};
  }

  /// As Context::adopt_host, for memory that is to become a pipeline's input.
  template <class T, class Deleter>
  [[nodiscard]] HostBuffer<T> adopt_host(T* data, std::size_t count, Deleter deleter) {
    return HostBuffer<T>{detail::passkey,
                         adopt_pinned(data, count, sizeof(T), detail::deletion(data, std::move(deleter)))};
  }

  /// A fixed stream for scopes to name in ScopeOptions::stream. Blocks only to make one. Throws if the device
  /// is not one of `devices`, or the runtime is closed or has faulted.
  [[nodiscard]] StreamLease lease_stream(int device, Priority priority = Priority::normal);

  [[nodiscard]] const std::vector<int>& devices() const noexcept;
  /// Why `devices` is empty, if it is.
  [[nodiscard]] const std::string& why_no_devices() const noexcept;
  /// Where producers run, and a good place for continuations.
  [[nodiscard]] std::shared_ptr<Executor> executor() const noexcept;

  /// Grows each device's pools, if they are smaller, to serve `scopes` at once, and loads the kernel of
  /// strided copies and fills. Blocks; compiles nothing.
  void warm_up(std::size_t scopes);
  /// Makes sure that `count` buffers of `bytes` are cached: on each device, or pinned. Blocks.
  void warm_up_buffers(Space space, std::size_t bytes, std::size_t count);

  /// Blocks until the device has finished the work of every scope that has ended so far, and until the
  /// resources that those scopes let go of are back in their pools or freed. Throws on the completion
  /// watcher.
  void drain();
  /// Frees all that is idle in every pool and cache. Blocks, since a free may wait for the device.
  void trim();
  /// Lets pipelines and open scopes finish, refuses new work, drains, and empties every pool and cache. It
  /// returns a list of the memory that is still held, which is freed when its holders drop it. This blocks,
  /// and may be called more than once. It throws inside a scope or on the completion watcher.
  std::vector<HeldMemory> close();

  /// The counters of every pool and cache.
  [[nodiscard]] std::vector<PoolStats> pool_stats() const;
  /// Lists the live buffers by producer and device. That includes buffers which only unfinished work keeps
  /// alive.
  [[nodiscard]] std::vector<HeldMemory> held_memory() const;
  /// The counters of every producer and scope name, sorted by name. Empty without ObserveOptions::profile.
  [[nodiscard]] std::vector<ProducerStats> producer_stats() const;
  /// Formats `pool_stats` and `producer_stats` as tables for people to read. The layout may change.
  [[nodiscard]] std::string summary() const;

 private:
  friend class RuntimeLink;

  detail::Storage allocate_pinned(std::size_t count, std::size_t size);
  detail::Storage adopt_pinned(void* data, std::size_t count, std::size_t size,
                               std::function<void()> deleter);

  std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace sluice
