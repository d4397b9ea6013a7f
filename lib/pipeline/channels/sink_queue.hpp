#pragma once

#include <deque>
#include <mutex>

#include <sluice/pipeline/pipeline.hpp>

#include "pipeline/frame_future.hpp"

namespace sluice::detail {

class Engine;

/// Gives a reader's frames to its sink, in order, as tasks of the reader's executor. The reader counts as
/// busy while any are left. Any threads may call at once.
class SinkQueue final : private Listener, private Task {
 public:
  SinkQueue(Engine& engine, Sink sink) : engine_{engine}, sink_{std::move(sink)} { mark_as_lane(passkey); }

  /// Whether this thread is inside any pipeline's sink.
  static bool running_here() noexcept;

  [[nodiscard]] bool full() const noexcept;
  /// The reader is busy already.
  void add(Ref<FrameFuture> frame);

 private:
  void await(FrameFuture& frame) noexcept;
  void notify() noexcept override;
  void run() noexcept override;

  Engine& engine_;
  Sink sink_;
  mutable std::mutex mutex_;
  std::deque<Ref<FrameFuture>> frames_;  // The first keeps its place while the sink has it.
};

}  // namespace sluice::detail
