#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "memory/memory_pool.hpp"

namespace sluice::detail {

/// Work in progress that holds memory, and will give some back unless it is stuck: a frame, a scope outside
/// any frame, or a pipeline's sink.
class MemoryUser {
 public:
  enum class Activity : std::uint8_t {
    running,    ///< It is on a thread.
    posted,     ///< It waits for a thread of its executor.
    parked,     ///< It waits for the device, if it has unfinished work, and otherwise for another frame.
    ending,     ///< It needs nothing more but the device.
    held_back,  ///< It waits for an older frame to end.
  };

  void set_activity(Activity activity) noexcept {
    if (activity == Activity::running) thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    activity_.store(activity, std::memory_order_release);
  }

  /// It is false only for a frame that is known to hold none.
  [[nodiscard]] bool may_hold_memory() const noexcept {
    return !tally || input_may_hold_memory || tally->holds_any();
  }

  /// Whether one of its scopes has read a future, whose buffers it then holds.
  std::atomic<bool> holds_products{false};
  /// For a scope outside any frame: the most that the blocks which it keeps can come to.
  std::atomic<std::size_t> kept_bytes{0};

  // The rest is for frames only.

  Ref<FrameTally> tally;
  /// Its entries in the streams' queues, plus one until all its producers have run. While it is parked or
  /// ending, it has an entry on every stream where its work is pending.
  std::atomic<std::size_t> unfinished{0};
  /// Whether its input may own buffers, which it holds without having allocated them.
  bool input_may_hold_memory = false;
  /// Whether the outputs of earlier frames may own buffers, which the application is likely to drop soon.
  bool outputs_may_hold_memory = false;

 private:
  friend class MemoryUsers;

  std::atomic<Activity> activity_{Activity::running};
  std::atomic<std::thread::id> thread_;
  bool has_room_ = false;  // Whether its peak was known to fit when it was admitted.
  std::atomic<bool> may_be_held_back_{true};
  std::uint64_t age_ = 0;  // The lower, the older.
  MemoryUser* older_ = nullptr;
  MemoryUser* younger_ = nullptr;
};

/// How likely it is that waiting will bring memory back.
enum class Prospect : std::uint8_t {
  none,
  too_little,  ///< Work is under way, but the memory that it is known to hold would not be enough.
  faint,       ///< It depends on something that may never run, so it is worth only a short wait.
  good,
};

/// All the users of one runtime's memory. It decides whether one more frame fits beside them, and whether any
/// of them could help an allocation that has run out. Any threads may call at once.
class MemoryUsers {
 public:
  using Pools = std::span<const std::shared_ptr<MemoryPool>>;
  using Threads = std::span<const std::thread::id>;

  void add(MemoryUser& user) noexcept;
  /// Adds a frame if it is `forced`, or if its peak fits in `pools` beside the frames that are running and
  /// the allocations that wait.
  bool admit(MemoryUser& frame, Pools pools, bool forced) noexcept;
  void remove(MemoryUser& user) noexcept;

  /// Whether a frame should wait for an older one before it takes `bytes` more. That is so if nothing has
  /// promised it the room, and the younger frames would hold a sizeable part of the pool.
  [[nodiscard]] bool should_hold_back(const MemoryUser& frame, MemoryPool& pool,
                                      std::size_t bytes) const noexcept;

  /// Whether the oldest frame waits for something that is sure to end. That is the device, or an allocation
  /// on one of `waiting_threads` while no other thread runs a user that holds memory.
  [[nodiscard]] bool oldest_frame_will_go_on(Threads waiting_threads) const noexcept;
  /// Lets the frame allocate as it likes, because the older one shows no sign of ending.
  static void stop_holding_back(MemoryUser& frame) noexcept { frame.may_be_held_back_ = false; }
  /// Stops holding back the youngest frame that may have memory of `pool`, so that it ends or fails in place
  /// of `waiter`. If that is a frame, only a younger one will do. Returns false if there is none.
  bool let_youngest_go(MemoryPool& pool, const MemoryUser* waiter) noexcept;

  /// The memory of `pool` that a frame holds and no other user can give back. It is 0 if that is not known,
  /// since the frame may have handed buffers on, and for what is no frame.
  [[nodiscard]] std::size_t held_alone(const MemoryUser* frame, const MemoryPool& pool) const noexcept;
  /// Whether the users that are not on one of `waiting_threads` may make room for `bytes` in `pool`.
  [[nodiscard]] Prospect prospect(MemoryPool& pool, std::size_t bytes,
                                  Threads waiting_threads) const noexcept;

  [[nodiscard]] static std::uint64_t age(const MemoryUser& user) noexcept { return user.age_; }
  /// It grows whenever a user is added.
  [[nodiscard]] std::uint64_t latest_age() const noexcept;

 private:
  void link(MemoryUser& user) noexcept;
  [[nodiscard]] bool fits(const MemoryUser& frame, MemoryPool& pool) const noexcept;
  [[nodiscard]] const MemoryUser* oldest_frame() const noexcept;
  [[nodiscard]] Prospect prospect_of(const MemoryUser& user, Threads waiting_threads) const noexcept;

  mutable std::mutex mutex_;
  MemoryUser* oldest_ = nullptr;
  MemoryUser* youngest_ = nullptr;
  std::uint64_t clock_ = 0;
};

}  // namespace sluice::detail
