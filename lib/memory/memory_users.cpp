#include "memory/memory_users.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {

using Activity = MemoryUser::Activity;

void MemoryUsers::link(MemoryUser& user) noexcept {
  user.age_ = ++clock_;
  user.younger_ = nullptr;
  user.older_ = std::exchange(youngest_, &user);
  (user.older_ != nullptr ? user.older_->younger_ : oldest_) = &user;
}

void MemoryUsers::add(MemoryUser& user) noexcept {
  user.set_activity(Activity::running);
  const std::scoped_lock lock{mutex_};
  link(user);
}

void MemoryUsers::remove(MemoryUser& user) noexcept {
  if (!process_running()) return;
  const std::scoped_lock lock{mutex_};
  (user.older_ != nullptr ? user.older_->younger_ : oldest_) = user.younger_;
  (user.younger_ != nullptr ? user.younger_->older_ : youngest_) = user.older_;
}

bool MemoryUsers::fits(const MemoryUser& frame, MemoryPool& pool) const noexcept {
  const std::size_t peak = frame.tally->needs().peak[pool.index()];
  const std::size_t capacity = pool.source().capacity();
  if (peak == 0 || capacity == unlimited) return true;
  std::size_t room = capacity;
  const auto claim = [&](std::size_t bytes) { room -= std::min(room, bytes); };
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    if (user->tally) claim(user->tally->still_needed(pool.index()));
  }
  claim(pool.lent_bytes());
  return peak <= room;
}

bool MemoryUsers::admit(MemoryUser& frame, Pools pools, bool forced) noexcept {
  const std::scoped_lock lock{mutex_};
  const bool has_room = std::ranges::all_of(pools, [&](const auto& pool) { return fits(frame, *pool); });
  if (!has_room && !forced) return false;
  frame.tally->begin_frame();
  frame.has_room_ = has_room && frame.tally->needs().known;
  frame.may_be_held_back_ = true;
  frame.set_activity(Activity::posted);
  link(frame);
  return true;
}

bool MemoryUsers::should_hold_back(const MemoryUser& frame, MemoryPool& pool,
                                   std::size_t bytes) const noexcept {
  if (!frame.may_be_held_back_ || (frame.has_room_ && bytes <= frame.tally->still_needed(pool.index())))
    return false;
  const std::scoped_lock lock{mutex_};
  const MemoryUser* oldest_frame = nullptr;
  std::size_t held_by_younger = bytes;
  std::size_t wanted = pool.lent_bytes() + std::max(bytes, frame.tally->still_needed(pool.index()));
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    if (!user->tally) continue;
    if (oldest_frame == nullptr) {
      oldest_frame = user;
    } else {
      held_by_younger += user->tally->held(pool.index());
    }
    if (user != &frame) wanted += user->tally->still_needed(pool.index());
  }
  if (oldest_frame == nullptr || oldest_frame == &frame) return false;
  if (oldest_frame->activity_ == Activity::running && oldest_frame->thread_ == std::this_thread::get_id()) {
    return false;  // It is further up this thread's stack.
  }
  const std::size_t capacity = pool.source().capacity();
  if (frame.tally->needs().known && wanted <= capacity) return false;
  return held_by_younger > capacity / 8;
}

Prospect MemoryUsers::prospect(MemoryPool& pool, std::size_t bytes,
                               std::span<const std::thread::id> waiting_threads) const noexcept {
  const auto prospect_of = [&](const MemoryUser& user) {
    switch (user.activity_.load()) {
      case Activity::running:
        return std::ranges::count(waiting_threads, user.thread_.load()) == 0 ? Prospect::good
                                                                             : Prospect::none;
      case Activity::posted:
        return Prospect::faint;  // The executor's only thread may be the one that is waiting.
      case Activity::parked:
        return user.unfinished > 1 ? Prospect::good : Prospect::faint;
      case Activity::ending:
      case Activity::held_back:  // It goes on if the older frame does not.
        break;
    }
    return Prospect::good;
  };
  const std::scoped_lock lock{mutex_};
  Prospect best = Prospect::none;
  std::size_t room = pool.source().capacity();
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    const bool unknown = user->tally ? user->input_may_hold_memory : user->holds_products.load();
    const std::size_t known = user->tally ? user->tally->held(pool.index()) : user->kept_bytes.load();
    if (user->tally && !unknown && known == 0) continue;
    best = std::max(best, prospect_of(*user));
    room += std::min(unlimited - room, unknown ? unlimited : known);
  }
  return pool.lent_bytes() + bytes <= room ? best : std::min(best, Prospect::too_little);
}

}  // namespace sluice::detail
