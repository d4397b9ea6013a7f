#pragma once

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "device/point.hpp"

namespace sluice::detail {

class Step;

/// Lets frames through a SerialProducer one at a time, in order. Every frame that has a lane passes it, even
/// one that skips the producer; so those still to pass are fewer than the lanes.
class Turnstile {
 public:
  explicit Turnstile(std::size_t lanes) : waiting_(lanes) {}

  /// False if it is not yet the step's turn, in which case `leave` will return it.
  bool enter(Step& step, std::uint64_t turn) noexcept {
    const std::scoped_lock lock{mutex_};
    if (turn != next_) waiting_[turn % waiting_.size()] = &step;
    return turn == next_;
  }

  /// Gives the step whose turn it now is, if that is waiting.
  Step* leave() noexcept {
    const std::scoped_lock lock{mutex_};
    return std::exchange(waiting_[++next_ % waiting_.size()], nullptr);
  }

  // Whoever has the turn may touch these.
  Point previous;                    ///< The producer's last work on a device.
  std::uint64_t expected_frame = 0;  ///< The frame of its next call, if it misses none.

 private:
  std::mutex mutex_;
  std::uint64_t next_ = 0;
  std::vector<Step*> waiting_;
};

}  // namespace sluice::detail
