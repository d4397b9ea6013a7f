#include "memory/waiting_line.hpp"

#include <algorithm>
#include <utility>

namespace sluice::detail {
namespace {

std::size_t room_in(MemoryPool& pool) noexcept {
  const std::size_t capacity = pool.source().capacity();
  return capacity - std::min(capacity, pool.lent_bytes());
}

}  // namespace

WaitingLine::Place::Place(WaitingLine& line, MemoryPool& pool, std::size_t bytes, const MemoryUser* user,
                          bool holds_memory)
    : line_{line},
      pool_{pool},
      bytes_{bytes},
      holds_memory_{holds_memory},
      age_{user != nullptr ? MemoryUsers::age(*user) : 0} {
  const std::scoped_lock lock{line_.mutex_};
  entry_ = line_.places_.insert(line_.places_.end(), this);
  ++line_.size_;
  pool_.awaited_bytes += bytes_;
}

WaitingLine::Place::~Place() {
  if (!process_running()) return;
  const std::scoped_lock lock{line_.mutex_};
  for (auto earlier = line_.places_.begin(); overtaking_ && earlier != entry_; ++earlier) {
    if (&(*earlier)->pool_ == &pool_) (*earlier)->overtaken_by_ += bytes_;
  }
  line_.places_.erase(entry_);
  --line_.size_;
  pool_.awaited_bytes -= bytes_;
  // It goes on to use its memory or to give it back, so what the others have found no longer holds.
  line_.forget_who_is_stuck();
}

void WaitingLine::Place::begin_round() {
  room_is_there_ = bytes_ <= room_in(pool_) && !pool_.has_memory_on_its_way(false);
  const std::scoped_lock lock{line_.mutex_};
  round_began_ = ++line_.clock_;
}

bool WaitingLine::Place::may_try() {
  std::size_t room = room_in(pool_);
  const std::scoped_lock lock{line_.mutex_};
  overtaking_ = false;
  for (auto entry = line_.places_.begin(); entry != entry_; ++entry) {
    const Place& earlier = **entry;
    if (&earlier.pool_ != &pool_ || earlier.stuck_since_ != 0) continue;
    // The earlier one needs memory that is still held, and this may be the work that has to finish first.
    if (holds_memory_ && (earlier.bytes_ > room || earlier.lacks_one_piece_)) continue;
    // Otherwise it may have only what the earlier one can spare, and that only once over.
    if (earlier.bytes_ + earlier.overtaken_by_ + bytes_ > room) return false;
    room -= earlier.bytes_;
    overtaking_ = true;
  }
  has_tried_ = true;
  return true;
}

bool WaitingLine::Place::end_round(bool hopeful) {
  const bool tried = std::exchange(has_tried_, false);
  const std::scoped_lock lock{line_.mutex_};
  overtaking_ = false;
  lacks_one_piece_ = tried && room_is_there_;
  if (!tried || hopeful || round_began_ < line_.last_change_) {
    stuck_since_ = stuck_at_ = 0;
    return false;
  }
  stuck_at_ = round_began_;
  if (stuck_since_ == 0) stuck_since_ = round_began_;
  const auto others_hold = std::ranges::any_of(
      line_.places_, [this](const Place* other) { return other != this && other->holds_memory_; });
  if (!others_hold) return true;
  // They wait for each other only if each has tried again since nothing else was left that could help.
  return holds_memory_ && std::ranges::all_of(line_.places_, [this](const Place* other) {
           return other->stuck_at_ >= stuck_since_ && (!other->holds_memory_ || other->age_ <= age_);
         });
}

std::vector<std::thread::id> WaitingLine::threads() {
  std::vector<std::thread::id> threads;
  const std::scoped_lock lock{mutex_};
  threads.reserve(places_.size());
  for (const Place* place : places_) threads.push_back(place->thread_);
  return threads;
}

void WaitingLine::start_afresh() noexcept {
  const std::scoped_lock lock{mutex_};
  forget_who_is_stuck();
}

void WaitingLine::forget_who_is_stuck() noexcept {
  last_change_ = ++clock_;
  for (Place* place : places_) place->stuck_since_ = place->stuck_at_ = 0;
}

}  // namespace sluice::detail
