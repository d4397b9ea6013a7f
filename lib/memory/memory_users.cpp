#include "memory/memory_users.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {
namespace {

using Activity = MemoryUser::Activity;

/// The most memory of `pool` that the user may hold. It is `unlimited` if some cannot be counted.
std::size_t most_held(const MemoryUser& user, const MemoryPool& pool) noexcept {
  if (user.tally) return user.input_may_hold_memory ? unlimited : user.tally->held(pool.index());
  return user.holds_products ? unlimited : user.kept_bytes.load();
}

}  // namespace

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
  claim(pool.awaited_bytes);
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
  const MemoryUser* const oldest = oldest_frame();
  if (oldest == nullptr || oldest == &frame) return false;
  if (oldest->activity_ == Activity::running && oldest->thread_ == std::this_thread::get_id()) {
    return false;  // It is further up this thread's stack.
  }
  std::size_t held_by_younger = bytes;
  std::size_t wanted = pool.lent_bytes() + std::max(bytes, frame.tally->still_needed(pool.index()));
  for (const MemoryUser* user = oldest; user != nullptr; user = user->younger_) {
    if (!user->tally) continue;
    if (user != oldest) held_by_younger += user->tally->held(pool.index());
    if (user != &frame) wanted += user->tally->still_needed(pool.index());
  }
  const std::size_t capacity = pool.source().capacity();
  if (frame.tally->needs().known && wanted <= capacity) return false;
  return held_by_younger > capacity / 8;
}

// A frame that is ending allocates nothing more, so no memory needs to be kept for it.
const MemoryUser* MemoryUsers::oldest_frame() const noexcept {
  const MemoryUser* user = oldest_;
  while (user != nullptr && (!user->tally || user->activity_ == Activity::ending)) user = user->younger_;
  return user;
}

bool MemoryUsers::oldest_frame_will_go_on(Threads waiting_threads) const noexcept {
  const std::scoped_lock lock{mutex_};
  const MemoryUser* const oldest = oldest_frame();
  if (oldest == nullptr) return false;
  const auto runs_freely = [&](const MemoryUser& user) {
    return user.activity_ == Activity::running && prospect_of(user, waiting_threads) == Prospect::good;
  };
  if (oldest->activity_ != Activity::running) return prospect_of(*oldest, waiting_threads) == Prospect::good;
  // The oldest may wait for the memory of a user that runs, and that user for a frame that is held back.
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    if (runs_freely(*user) && (user == oldest || user->may_hold_memory())) return false;
  }
  return true;
}

std::size_t MemoryUsers::held_alone(const MemoryUser* frame, const MemoryPool& pool) const noexcept {
  if (frame == nullptr || !frame->tally) return 0;
  const std::scoped_lock lock{mutex_};
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    if (user != frame && most_held(*user, pool) == unlimited) return 0;
  }
  return frame->tally->held(pool.index());
}

bool MemoryUsers::let_youngest_go(MemoryPool& pool, const MemoryUser* waiter) noexcept {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t waiters_age = waiter != nullptr && waiter->tally ? waiter->age_ : 0;
  for (MemoryUser* user = youngest_; user != nullptr && user->age_ > waiters_age; user = user->older_) {
    if (user->activity_ == Activity::held_back && most_held(*user, pool) > 0 &&
        user->may_be_held_back_.exchange(false))
      return true;
  }
  return false;
}

Prospect MemoryUsers::prospect_of(const MemoryUser& user, Threads waiting_threads) const noexcept {
  switch (user.activity_.load()) {
    case Activity::running:
      return std::ranges::count(waiting_threads, user.thread_.load()) == 0 ? Prospect::good : Prospect::none;
    case Activity::posted:
      return Prospect::faint;  // The executor's only thread may be the one that is waiting.
    case Activity::parked:
      return user.unfinished > 1 ? Prospect::good : Prospect::faint;
    case Activity::held_back:
      if (const MemoryUser* const oldest = oldest_frame();
          oldest != nullptr && oldest != &user && user.may_be_held_back_)
        return prospect_of(*oldest, waiting_threads);
      break;
    case Activity::ending:
      break;
  }
  return Prospect::good;
}

Prospect MemoryUsers::prospect(MemoryPool& pool, std::size_t bytes, Threads waiting_threads) const noexcept {
  const std::scoped_lock lock{mutex_};
  Prospect best = Prospect::none;
  std::size_t room = pool.source().capacity();
  for (const MemoryUser* user = oldest_; user != nullptr; user = user->younger_) {
    const std::size_t held = most_held(*user, pool);
    if (user->tally && held == 0) continue;
    best = std::max(best, prospect_of(*user, waiting_threads));
    room += std::min(unlimited - room, held);
  }
  return pool.lent_bytes() + bytes <= room ? best : std::min(best, Prospect::too_little);
}

std::uint64_t MemoryUsers::latest_age() const noexcept {
  const std::scoped_lock lock{mutex_};
  return clock_;
}

}  // namespace sluice::detail
