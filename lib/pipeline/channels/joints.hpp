#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <sluice/pipeline/channel.hpp>

#include "pipeline/graph_spec.hpp"

namespace sluice::detail {

class Junction;
class SinkQueue;

/// Null unless the node is a Sender.
Outlet* outlet_of(const Node& node) noexcept;

/// One pipeline's channels: those that it sends to, and those that it reads. Any threads may call at once.
///
/// A full channel only keeps new frames out of its source. A frame that is in never waits for a channel, so
/// it always ends. Whatever makes work for another pipeline does so while its own pipeline still counts as
/// busy, and so the runtime cannot close until the whole line has come to rest.
class Joints {
 public:
  /// These two give the engine its joints, if it needs any.
  static void connect_senders(Engine& engine);
  static void connect_reader(Engine& engine, std::shared_ptr<Junction> junction, InputBuilder build,
                             const Sink& sink);
  /// Whether this thread is running a producer or a sink of some pipeline that has channels.
  static bool in_use_here() noexcept;

  explicit Joints(Engine& engine);
  ~Joints();
  Joints(const Joints&) = delete;
  Joints& operator=(const Joints&) = delete;

  // For the engine.

  void refuse_if_reader() const;
  /// Whether `submit` may go on. Throws if the wait could not end.
  bool await_room(bool wait);
  void frames_finished() noexcept;
  void cancel_waiting_items() noexcept;
  void cancel_readers();
  /// Blocks until all that is on its way here has arrived, or can get no further.
  void await_waiting_items();
  /// The pipeline's destructor calls these before and after it drains. `close` blocks.
  void shut() noexcept;
  void close();

  // For the other parts of channels.

  /// Makes frames of the waiting items, for as long as there is room. It never blocks.
  void feed() noexcept;
  /// A channel that it sends to is no longer full.
  void room_made() noexcept;
  /// Between these the pipeline counts as busy. The first throws if it was idle and the runtime is unusable.
  /// The engine may be gone when the second returns.
  void begin_busy();
  void end_busy() noexcept;

  /// The channels that it reads, if any.
  [[nodiscard]] Junction* junction() const noexcept { return junction_; }
  [[nodiscard]] const std::vector<std::shared_ptr<Outlet>>& outlets() const noexcept { return outlets_; }
  /// A number that grows whenever the pipeline does anything. It is empty while the pipeline is busy.
  [[nodiscard]] std::optional<std::uint64_t> activity() const noexcept;

 private:
  struct Reading;

  static Joints& of(Engine& engine);
  [[nodiscard]] bool held_up() const noexcept;
  [[nodiscard]] bool has_place() const noexcept;
  void add_frames();
  void tell_readers() noexcept;
  void disconnect() noexcept;

  Engine& engine_;
  std::vector<std::shared_ptr<Outlet>> outlets_;
  std::shared_ptr<Reading> reading_;
  std::atomic<Junction*> junction_{nullptr};  // It is set once `reading_` is.
  std::atomic<unsigned> feed_requests_{0};
  std::atomic<std::uint64_t> busy_spells_{0};

  std::mutex mutex_;
  std::condition_variable has_room_;
};

}  // namespace sluice::detail
