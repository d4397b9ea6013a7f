#include "async/pool_queue.hpp"

namespace sluice::detail {

using Clock = std::chrono::steady_clock;

Task* PoolQueue::pop(bool has_reserve) noexcept {
  if (holding_back()) check_for_stall();
  const bool has_room = blocked_ < limit_ && has_reserve;
  if (has_room) stalled_ = false;
  if (has_room || stalled_) {
    if (held_.empty()) return arrived_.empty() ? nullptr : &arrived_.pop();
    held_since_ = Clock::now();
    return &held_.pop();
  }
  while (!arrived_.empty()) {
    Task& task = arrived_.pop();
    if (task.is_lane(passkey)) return &task;
    if (held_.empty()) held_since_ = Clock::now();
    held_.push(task);
  }
  return nullptr;
}

void PoolQueue::check_for_stall() noexcept {
  // A pipeline or a compiler that takes long is most likely just slow.
  const std::chrono::seconds patience{awaiting_anything_ > 0 ? 2 : 60};
  if (Clock::now() - held_since_ < patience) return;
  if (blocked_ >= limit_ && limit_ < raised_limit) {
    limit_ = raised_limit;
  } else {
    stalled_ = true;
  }
}

void PoolQueue::begin_wait(bool is_lane, Awaited awaited) noexcept {
  if (awaited == Awaited::anything) ++awaiting_anything_;
  if (!is_lane) ++blocked_;
}

void PoolQueue::end_wait(bool is_lane, Awaited awaited) noexcept {
  if (awaited == Awaited::anything) --awaiting_anything_;
  if (!is_lane && --blocked_ == 0) limit_ = usual_limit;
}

}  // namespace sluice::detail
