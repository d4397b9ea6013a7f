#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/channels/item_queue.hpp"

namespace sluice::detail {

class Engine;

/// The one or two channels of a reader. It decides what the reader's next frame is, and keeps no pipeline
/// alive. It calls other pipelines, and destroys items, only with no lock held. Any threads may call at once.
class Junction {
 public:
  /// The reader's next frame. It has items, or is a gap, or else is a flush.
  struct Next {
    std::vector<FutureBase> items;
    Gap gap{{}, 0};
    std::uint64_t flushes = 0;  ///< How many of the sources' flushes it stands for.
  };

  /// How far a source has come, in the positions of its frames. Frames that were cancelled before they had a
  /// lane never deliver, so this is also how their losses and flushes are learnt of.
  struct Progress {
    std::uint64_t from;    ///< The frames before this one that have not delivered are lost.
    std::uint64_t to;      ///< The first frame that is still to come.
    std::uint64_t series;  ///< How many flushes came before the items.
    bool flushed = false;  ///< Whether one comes after them.
  };

  /// Throws if an option is invalid.
  Junction(std::weak_ptr<Engine> reader, std::size_t sides, WindowOptions windows,
           const ChannelOptions& options);

  [[nodiscard]] std::shared_ptr<Engine> reader() const noexcept { return reader_.lock(); }
  /// Those that may still send.
  [[nodiscard]] std::vector<std::shared_ptr<Engine>> sources() const;
  /// The longest that one source may be left waiting for the other, if there are two.
  [[nodiscard]] std::optional<std::chrono::milliseconds> partner_wait() const noexcept;
  [[nodiscard]] ChannelStats stats(std::size_t side) const;

  // For sources.

  /// Throws if that side already has a source.
  void connect(std::size_t side, std::weak_ptr<Engine> source, std::string_view sender);
  [[nodiscard]] bool holds_up(std::size_t side) const noexcept;
  void deliver(std::size_t side, Progress progress, Items items) noexcept;
  /// The source will send no more.
  void end(std::size_t side) noexcept;

  // For the reader.

  [[nodiscard]] bool has_next() const noexcept;
  /// One thread at a time may call this.
  std::optional<Next> take_next();
  /// Whether `take_next` has found that nothing is left, and nothing will come.
  [[nodiscard]] bool exhausted() const noexcept;
  /// All that is waiting becomes a gap.
  void cancel() noexcept;
  /// Whatever comes from now on is dropped.
  void shut() noexcept;
  /// As `shut`, and drops all that is waiting too.
  void close() noexcept;

 private:
  struct Side {
    ItemQueue queue;
    std::weak_ptr<Engine> source{};
    std::string sender{};
    std::uint64_t next_frame = 0;
    std::uint64_t flushes = 0;
  };

  /// Runs `action(gone)` under the lock. Then it destroys the items that have gone, and tells the sources
  /// that are no longer held up.
  template <class Action>
  void change(Action action);
  void wake_reader() const noexcept;

  [[nodiscard]] std::uint64_t available() const noexcept;
  [[nodiscard]] bool flush_is_due() const noexcept;
  Next take_window(std::uint64_t size, std::uint64_t step, Items& gone);
  std::optional<Next> take_remainder(Items& gone);

  std::weak_ptr<Engine> reader_;
  WindowOptions windows_;
  std::chrono::milliseconds partner_wait_;

  mutable std::mutex mutex_;
  std::deque<Side> sides_;
  bool exhausted_ = false;
};

/// A failed future with no value. If nobody looks at it, it goes to the error handler like any other.
Ref<FutureState> failed_future(Failure failure);

}  // namespace sluice::detail
