#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "memory/expendables.hpp"
#include "memory/used_blocks.hpp"
#include "memory/waiting_line.hpp"

namespace sluice::detail {

/// Who is allocating. Outside a scope, all of it is null.
struct Requester {
  MemoryUser* user = nullptr;
  const UsedBlocks* blocks = nullptr;
  Stream* stream = nullptr;  ///< The scope's, whatever kind of memory it asks for.
  /// Whether a scope around it holds memory, which cannot come back before this one goes on.
  bool inside_a_holder = false;

  [[nodiscard]] bool holds_memory() const noexcept;
};

/// The memory of one runtime. It serves an allocation from the right pool, and waits when that is short.
/// Any threads may call at once.
class MemoryManager {
 public:
  /// `trim_others` has the attached pools and caches free all that they can. It is the last resort.
  MemoryManager(std::shared_ptr<DeviceSet> devices, std::chrono::milliseconds longest_wait,
                std::function<void()> trim_others);

  /// Pools are added before any work, and the pinned one last. It fills in the settings' index.
  MemoryPool& add_pool(MemoryPool::Settings settings);

  [[nodiscard]] PoolServices& services() const noexcept { return *services_; }
  [[nodiscard]] MemoryUsers& users() noexcept { return users_; }
  [[nodiscard]] Expendables& expendables() noexcept { return expendables_; }
  /// Whether some allocation is waiting for memory.
  [[nodiscard]] bool has_waiters() const noexcept { return !line_.empty(); }
  [[nodiscard]] const std::vector<std::shared_ptr<MemoryPool>>& pools() const noexcept { return pools_; }
  /// `device` is one of the runtime's.
  [[nodiscard]] MemoryPool& pool_of(int device) const noexcept;
  /// Throws if the runtime has no device.
  [[nodiscard]] MemoryPool& pinned_pool() const;

  /// Gives a block with no references yet. Throws OutOfMemory.
  Block& allocate(MemoryPool& pool, const Request& request, const Requester& requester = {});
  /// Frees memory so that something else, such as an FFT plan, may take `bytes` of the device.
  void make_room_for_others(MemoryPool& pool, std::size_t bytes, const Requester& requester);
  void warm_up(MemoryPool& pool, std::size_t bytes, std::size_t count);

  /// For the watcher, when work has ended. It never blocks.
  void keep_to_idle_bounds() noexcept;

 private:
  /// Is called again and again. If `impatient`, it should also try what is wasteful. True ends the wait.
  using Attempt = std::function<bool(bool impatient)>;

  void hold_back(MemoryUser& frame, MemoryPool& pool, std::size_t bytes);
  void wait_for_frees(const MemoryPool& pool);
  bool wait_until_served(MemoryPool& pool, std::size_t bytes, const Requester& requester,
                         const Attempt& attempt);
  Prospect prospect(MemoryPool& pool, std::size_t bytes, const Requester& requester);
  void follow_all_work(Stream* own);
  void trim_all(MemoryPool& pool);
  [[noreturn]] void refuse(MemoryPool& pool, std::size_t bytes, const Requester& requester) const;

  std::shared_ptr<PoolServices> services_;
  DeviceSet& devices_;
  std::chrono::nanoseconds longest_wait_;
  std::function<void()> trim_others_;
  std::vector<std::shared_ptr<MemoryPool>> pools_;
  MemoryUsers users_;
  Expendables expendables_;
  WaitingLine line_;
};

}  // namespace sluice::detail
