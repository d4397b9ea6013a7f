#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "memory/memory_users.hpp"

namespace sluice::detail {

/// The allocations that wait for memory, in the order they came. It decides whose turn it is and, when they
/// can only be waiting for each other, which one fails. Any threads may call at once.
class WaitingLine {
 public:
  /// One allocation's place. It stays on its thread.
  class Place {
   public:
    /// `user` is null for an allocation outside any scope.
    Place(WaitingLine& line, MemoryPool& pool, std::size_t bytes, const MemoryUser* user, bool holds_memory);
    ~Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

    /// Begins a round, in which the allocation looks at its prospects and may then try once.
    void begin_round();
    /// Whether it may try without harm to those that came before it.
    [[nodiscard]] bool may_try();
    /// Ends a round in which it got nothing. It is stuck if it has tried and is not `hopeful`, which means
    /// that only the other waiters could help. Returns true if it is the one that must give up.
    [[nodiscard]] bool end_round(bool hopeful);

   private:
    friend class WaitingLine;

    WaitingLine& line_;
    MemoryPool& pool_;
    std::size_t bytes_;
    bool holds_memory_;
    std::uint64_t age_;
    std::thread::id thread_ = std::this_thread::get_id();
    std::list<Place*>::iterator entry_;
    // What this round has found.
    bool room_is_there_ = false;  // Enough bytes were free, with none of them still on their way.
    bool has_tried_ = false;

    // The line's lock guards these. Times are on its clock.
    std::size_t overtaken_by_ = 0;  // The bytes that later allocations have taken first.
    bool overtaking_ = false;
    bool lacks_one_piece_ =
        false;  // Its last try failed, because live buffers divide the room that there is.
    std::uint64_t round_began_ = 0;
    // The starts of the first and the last round in which it has been stuck, or 0 if it is not stuck.
    std::uint64_t stuck_since_ = 0;
    std::uint64_t stuck_at_ = 0;
  };

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] std::vector<std::thread::id> threads();
  /// Has every waiter try again before any gives up, since memory may have come free.
  void start_afresh() noexcept;

 private:
  void forget_who_is_stuck() noexcept;

  std::mutex mutex_;
  std::list<Place*> places_;
  std::atomic<std::size_t> size_{0};
  std::uint64_t clock_ = 0;
  std::uint64_t last_change_ = 0;
};

}  // namespace sluice::detail
