#include "memory/memory_manager.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <sluice/async/status.hpp>

#include "core/backoff.hpp"
#include "core/blocking.hpp"
#include "core/printable.hpp"
#include "core/setting_up.hpp"
#include "memory/sizes.hpp"

namespace sluice::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_pending_frees = 64;

/// Gives something that may never come a second to show itself, counted from the last change in the pool.
class ShortPatience {
 public:
  explicit ShortPatience(const MemoryPool& pool) noexcept : pool_{pool} { renew(); }

  void renew() noexcept {
    lent_bytes_ = pool_.lent_bytes();
    deadline_ = deadline_after(std::chrono::seconds{1});
  }
  bool lasts() noexcept {
    if (pool_.lent_bytes() != lent_bytes_) renew();
    return Clock::now() < deadline_;
  }
  /// Whether it is worth waiting on with this prospect.
  bool allows(Prospect prospect) noexcept {
    if (prospect == Prospect::good) renew();
    if (prospect == Prospect::too_little) return Clock::now() < deadline_;
    return prospect != Prospect::none && lasts();
  }

 private:
  const MemoryPool& pool_;
  std::size_t lent_bytes_ = 0;
  Deadline deadline_;
};

/// The pauses of one wait. The thread's pool hears of the wait only if there is a pause.
class Pauses {
 public:
  void pause() noexcept {
    if (!blocking_) blocking_.emplace();
    backoff_.pause();
  }

 private:
  std::optional<MayBlock> blocking_;
  Backoff backoff_;
};

}  // namespace

bool Requester::holds_memory() const noexcept {
  if (inside_a_holder || user == nullptr) return inside_a_holder;
  if (user->tally) return user->may_hold_memory();
  return user->holds_products || !blocks->empty();
}

MemoryManager::MemoryManager(std::shared_ptr<DeviceSet> devices, std::chrono::milliseconds longest_wait,
                             std::function<void()> trim_others)
    : services_{std::make_shared<PoolServices>(std::move(devices))},
      devices_{*services_->devices},
      longest_wait_{saturated(longest_wait)},
      trim_others_{std::move(trim_others)} {}

MemoryPool& MemoryManager::add_pool(MemoryPool::Settings settings) {
  settings.index = pools_.size();
  return *pools_.emplace_back(std::make_shared<MemoryPool>(services_, settings));
}

MemoryPool& MemoryManager::pool_of(int device) const noexcept {
  return **std::ranges::find(pools_, device, &MemoryPool::location);
}

MemoryPool& MemoryManager::pinned_pool() const {
  static_cast<void>(devices_.first());
  return *pools_.back();
}

void MemoryManager::keep_to_idle_bounds() noexcept {
  for (const auto& pool : pools_) pool->keep_to_idle_bound();
}

Block& MemoryManager::allocate(MemoryPool& pool, const Request& request, const Requester& requester) {
  if (request.bytes > std::min(pool.source().max_bytes(), sizes::largest))
    refuse(pool, request.bytes, requester);
  if (request.frame != nullptr) hold_back(*requester.user, pool, request.bytes);

  bool has_tried_to_grow = false;
  const auto reuse_or_grow = [&]() -> Block* {
    if (Block* const block = pool.reuse(request)) return block;
    if (std::exchange(has_tried_to_grow, true)) return nullptr;
    wait_for_frees(pool);
    return pool.grow(request);
  };
  Block* block = line_.empty() ? reuse_or_grow() : nullptr;
  if (block != nullptr) return *block;

  const auto attempt = [&](bool impatient) {
    block = reuse_or_grow();
    if (block == nullptr) block = pool.make_room(request, impatient);
    return block != nullptr;
  };
  if (wait_until_served(pool, request.bytes, requester, attempt)) return *block;

  // The wait goes by what the allocator was last known to have, so this asks it once more.
  block = pool.grow(request);
  if (block == nullptr && !attempt(true)) refuse(pool, request.bytes, requester);
  return *block;
}

void MemoryManager::make_room_for_others(MemoryPool& pool, std::size_t bytes, const Requester& requester) {
  const std::size_t taken = pool.source().taken();
  bytes = std::clamp<std::size_t>(bytes, 1, sizes::largest);
  const auto attempt = [&](bool /*impatient*/) {
    pool.free_idle();
    return pool.source().taken() + bytes <= taken;
  };
  // The caller cannot know how much it needs, so all the rest goes too. A wait that fails has seen to that.
  if (wait_until_served(pool, bytes, requester, attempt)) trim_all(pool);
}

void MemoryManager::trim_all(MemoryPool& pool) {
  trim_others_();
  pool.trim();
  line_.start_afresh();
}

void MemoryManager::warm_up(MemoryPool& pool, std::size_t bytes, std::size_t count) {
  if (!pool.source().cached() || bytes == 0) return;
  const NoKeeper no_keeper;
  const Request request{bytes, nullptr, services_->ledger.open("warm-up")};
  std::vector<Ref<Block>> blocks(count);
  for (auto& block : blocks) block = Ref{&allocate(pool, request)};
}

// Until a frame's peak is known, only this keeps the younger frames from leaving the oldest too little.
void MemoryManager::hold_back(MemoryUser& frame, MemoryPool& pool, std::size_t bytes) {
  if (pool.location() && pool.source().device_bytes() == unlimited) pool.source().measure();
  if (this_thread.retiring || !users_.should_hold_back(frame, pool, bytes)) return;
  frame.set_activity(MemoryUser::Activity::held_back);
  const Deadline deadline = deadline_after(longest_wait_);
  ShortPatience patience{pool};
  Pauses pauses;
  while (devices_.health().usable() && patience.lasts() && Clock::now() < deadline &&
         users_.should_hold_back(frame, pool, bytes)) {
    pauses.pause();
    if (is_setting_up() || users_.oldest_frame_will_go_on(line_.threads())) patience.renew();
  }
  if (!patience.lasts() || Clock::now() >= deadline) MemoryUsers::stop_holding_back(frame);
  frame.set_activity(MemoryUser::Activity::running);
}

// Without this, a program that allocates faster than the janitor can free would fill the device.
void MemoryManager::wait_for_frees(const MemoryPool& pool) {
  if (pool.pending_frees() < most_pending_frees) return;
  const Deadline deadline = deadline_after(longest_wait_);
  for (Pauses pauses; pool.pending_frees() >= most_pending_frees && Clock::now() < deadline; pauses.pause()) {
    require_cuda_allowed();
  }
}

// The work that helps is never singled out. Each round takes whatever has come back, so the wait ends with
// the first work that frees enough. When no work can, it trims all else, and then turns to the frames that
// are held back.
bool MemoryManager::wait_until_served(MemoryPool& pool, std::size_t bytes, const Requester& requester,
                                      const Attempt& attempt) {
  WaitingLine::Place place{line_, pool, bytes, requester.user, requester.holds_memory()};
  const Deadline deadline = deadline_after(longest_wait_);
  // A segment that is far too large is better freed than split, if its work ends soon enough.
  const Deadline impatient_from = deadline_after(std::chrono::milliseconds{100});
  Deadline overdue_from = deadline_after(std::chrono::seconds{1});
  const std::uint64_t latest_age = users_.latest_age();
  const std::size_t own_bytes = requester.blocks != nullptr ? requester.blocks->bytes_in(pool, false) : 0;
  ShortPatience patience{pool};
  Pauses pauses;
  Prospect least = Prospect::none;
  bool has_trimmed = false;  // Since other work last had the chance to leave something idle.
  Stream* own_stream = requester.stream;
  while (true) {
    devices_.health().require_usable();
    place.begin_round();
    // A recording's memory counts against no user, so it can be on its way back unseen.
    if (expendables_.any()) least = Prospect::too_little;
    // The prospect is taken first, so that memory which comes back in between is found by the attempt.
    const Prospect now = prospect(pool, bytes, requester);
    const bool hopeful = patience.allows(std::max(now, least));
    const bool impatient = !hopeful || Clock::now() >= impatient_from;
    const bool tried = place.may_try();
    if (tried && attempt(impatient)) return true;
    // Once only other waiters could help, what its frame alone holds will not come back either.
    const std::size_t kept =
        hopeful ? own_bytes : std::max(own_bytes, users_.held_alone(requester.user, pool));
    if (kept + bytes > std::min(pool.source().max_bytes(), pool.source().device_bytes()) ||
        Clock::now() >= deadline) {
      trim_all(pool);
      return false;
    }
    const bool comes_anyway = now == Prospect::good && pool.lent_bytes() + bytes <= pool.source().capacity();
    if (tried && expendables_.any() && (impatient || !comes_anyway)) expendables_.drop();
    // While new work keeps coming, some of it always seems about to help, so the trim cannot wait for that to
    // end.
    if (tried && !comes_anyway && Clock::now() >= overdue_from && users_.latest_age() > latest_age) {
      overdue_from = never;
      trim_all(pool);
    }
    if (now == Prospect::good) has_trimmed = false;
    // What a trim frees may go to an older waiter, which will then give back more. So the wait goes on.
    if (place.end_round(hopeful)) {
      if (!std::exchange(has_trimmed, true)) {
        trim_all(pool);
      } else if (!users_.let_youngest_go(pool, requester.user)) {
        return false;
      }
    } else {
      follow_all_work(std::exchange(own_stream, nullptr));
      pauses.pause();
    }
  }
}

// Has the watcher find the end of all work as soon as it can. That includes what the waiter itself has queued
// on `own`, unless that is null.
void MemoryManager::follow_all_work(Stream* own) {
  if (own != nullptr) {
    const Point end = own->append();
    own->events.cover(end.position);
    devices_.watcher().follow(end);
  }
  devices_.follow_open_scopes();
  const auto ends = devices_.hurry_all();
  if (!this_thread.retiring) return;
  // This thread may be the only watcher.
  for (const Point end : ends) end.stream->events.poll(end.position);
  keep_to_idle_bounds();
}

Prospect MemoryManager::prospect(MemoryPool& pool, std::size_t bytes, const Requester& requester) {
  // Memory passes from the users to queued work, and from that to the pool, so they are asked in this order.
  Prospect held = users_.prospect(pool, bytes, line_.threads());
  if (devices_.may_free_memory()) held = Prospect::good;
  // Those two may be waiting for this very thread to finish some work.
  if (this_thread.retiring) held = std::min(held, Prospect::faint);
  if (requester.user != nullptr && requester.user->outputs_may_hold_memory)
    held = std::max(held, Prospect::faint);
  const bool enough = pool.lent_bytes() + bytes <= pool.source().capacity();
  // Adopted memory counts towards no limit, but it too fills the device.
  const bool device_is_full = pool.source().capacity() < pool.source().max_bytes();
  return (enough && pool.has_memory_on_its_way(false)) || (device_is_full && pool.has_memory_on_its_way(true))
             ? Prospect::good
             : held;
}

void MemoryManager::refuse(MemoryPool& pool, std::size_t bytes, const Requester& requester) const {
  const std::optional<int> device = pool.location();
  std::string message = fmt::format("out of {}: asked for {} bytes, with {} in use",
                                    device ? fmt::format("memory on device {}", *device) : "pinned memory",
                                    bytes, pool.lent_bytes());
  if (pool.source().max_bytes() != unlimited)
    message += fmt::format(" and a limit of {}", pool.source().max_bytes());

  std::vector<HeldMemory> held;
  pool.list_held(held);
  std::ranges::sort(held, [](const HeldMemory& a, const HeldMemory& b) {
    return a.bytes != b.bytes ? a.bytes > b.bytes : a.producer < b.producer;
  });
  constexpr std::size_t most_named = 3;
  for (std::size_t i = 0; i < std::min(held.size(), most_named); ++i) {
    message +=
        fmt::format("{} '{}' holds {} bytes in {} buffer{}", i == 0 ? ";" : ",", printable(held[i].producer),
                    held[i].bytes, held[i].buffers, held[i].buffers == 1 ? "" : "s");
  }
  const std::size_t dropped = requester.blocks != nullptr ? requester.blocks->bytes_in(pool, true) : 0;
  if (dropped > 0 &&
      pool.lent_bytes() - std::min(dropped, pool.lent_bytes()) + bytes <= pool.source().capacity()) {
    message +=
        fmt::format("; this scope has dropped {} bytes, which it can reuse after ctx.recycle()", dropped);
  }
  throw OutOfMemory{message};
}

}  // namespace sluice::detail
