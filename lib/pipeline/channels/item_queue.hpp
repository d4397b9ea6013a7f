#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <vector>

#include <sluice/pipeline/channel.hpp>

#include "pipeline/frame_future.hpp"

namespace sluice::detail {

/// An item, or the failure of the frame that should have made it.
struct Item {
  [[nodiscard]] bool is_failure() const noexcept { return !future->published; }

  Ref<FutureState> future;
  std::uint64_t position = 0;
  bool given = false;  ///< Whether a frame has had it.
};

/// A list, so that items can be made before a lock is taken and destroyed after it is released.
using Items = std::list<Item>;

/// What one channel holds. Every item has a position, and a position with no item is a loss, so any number of
/// losses take no memory. The items that leave are moved to `gone`. Its owner guards it.
class ItemQueue {
 public:
  ItemQueue(std::size_t limit, WhenFull when_full) : limit_{limit}, when_full_{when_full} {}

  [[nodiscard]] ChannelStats stats() const noexcept { return {sent_, dropped_, items_.size()}; }
  [[nodiscard]] bool holds_up_source() const noexcept {
    return when_full_ == WhenFull::wait && !shut_ && items_.size() >= limit_;
  }

  // The source's end.

  void push(Items& items, Items& gone) noexcept;
  void push_losses(std::uint64_t count) noexcept {
    if (!shut_) end_ += count;
  }
  /// Flushes that have only losses around them are merged, so that they cannot pile up.
  void push_flush();
  void end() noexcept { ended_ = true; }

  // The reader's end.

  /// The positions before the next flush.
  [[nodiscard]] std::uint64_t available() const noexcept {
    return (flushed() ? flushes_.front().position : end_) - begin_;
  }
  [[nodiscard]] bool flushed() const noexcept { return !flushes_.empty(); }
  /// How many of the source's flushes the next one stands for, or 0 if there is none.
  [[nodiscard]] std::uint64_t flush_count() const noexcept { return flushed() ? flushes_.front().count : 0; }
  [[nodiscard]] bool ended() const noexcept { return ended_; }
  /// Whether no more positions will become available.
  [[nodiscard]] bool complete() const noexcept { return flushed() || ended_; }
  /// Whether some available position has been in no window.
  [[nodiscard]] bool has_news() const noexcept { return available() > seen_; }

  /// What spoils the first of the `count` windows that are available. Its length is 0 if nothing does. A
  /// failure is one window long; a loss has no cause, and spans all the windows that it touches.
  [[nodiscard]] Gap find_gap(std::uint64_t size, std::uint64_t step, std::uint64_t count) const noexcept;
  /// Copies the first `size` items to `window`.
  void give(std::uint64_t size, std::vector<FutureBase>& window);
  /// Moves on by `count` positions. The `seen` positions after them have been in a window.
  void advance(std::uint64_t count, std::uint64_t seen, Items& gone) noexcept;
  /// `count` is at most `flush_count`, unless that is 0.
  void pop_flushes(std::uint64_t count) noexcept;
  /// Turns all that it holds into losses.
  void lose_all(Items& gone) noexcept;
  /// Drops whatever comes from now on.
  void shut() noexcept { shut_ = true; }
  [[nodiscard]] bool is_shut() const noexcept { return shut_; }
  /// Shuts it, and leaves nothing to read.
  void close(Items& gone) noexcept;

 private:
  struct Flush {
    std::uint64_t position;
    std::uint64_t count;
  };

  void merge_flushes() noexcept;
  void remove(Items::iterator item, Items& gone) noexcept;

  std::size_t limit_;
  WhenFull when_full_;
  Items items_;
  std::deque<Flush> flushes_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t seen_ = 0;
  bool ended_ = false;
  bool shut_ = false;
  std::uint64_t sent_ = 0;
  std::uint64_t dropped_ = 0;
};

}  // namespace sluice::detail
