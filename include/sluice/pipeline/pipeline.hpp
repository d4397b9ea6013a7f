#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sluice/core/passkey.hpp>
#include <sluice/pipeline/graph.hpp>
#include <sluice/pipeline/replay_stats.hpp>
#include <sluice/runtime/runtime.hpp>

namespace sluice {

/// What a pipeline does after a frame has failed. Frames already on a lane run to their end either way.
enum class OnError : std::uint8_t {
  keep_going,
  stop,  ///< Cancel the frames that have not started, and all later ones.
};

/// The order in which Pipeline::run gives frames to its sink.
enum class Order : std::uint8_t { as_submitted, as_completed };

struct PipelineOptions {
  /// The number of frames that run at once, each on a lane of its own. The lanes are dealt out in turn to the
  /// runtime's devices.
  std::size_t lanes = 4;
  /// Frames that may wait for a lane before the pipeline is full.
  std::size_t backlog = 4;
  OnError on_error = OnError::keep_going;
  /// Where the producers run. Null means the runtime's executor.
  std::shared_ptr<Executor> executor{};
  /// The most device memory that one frame holds at a time. When memory is limited or short, a frame starts
  /// only if this much is left for it. Empty means the most that a frame has held so far.
  std::optional<std::size_t> frame_bytes{};
  /// If true, a product that is on a different device from its reader is copied to the reader's device, as
  /// copy_to_device does. A frame copies each product once for each device. If false, such a read is refused.
  bool fetch = false;
};

/// Gets each frame's index and its future, which has resolved.
using Sink = std::function<void(std::uint64_t index, const Future<Frame>& frame)>;

namespace detail {

class Engine;

class SLUICE_API PipelineBase {
 public:
  PipelineBase(const PipelineBase&) = delete;
  PipelineBase& operator=(const PipelineBase&) = delete;

  /// Blocks until no frame is left: every future has resolved, and all their work has ended. A pipeline that
  /// reads a Channel also waits for its sink, and for the items that are on their way to it. Throws if it is
  /// called from one of the pipeline's own producers, or on the completion watcher.
  void drain();

  /// Cancels every frame that still has a producer to run. Those producers are skipped, and the frame fails
  /// as cancelled. The pipelines that read this one's channels are cancelled too. Frames that are submitted
  /// afterwards run as usual. This never waits, and throws in a forked child and during exit.
  void cancel();

  /// The counters of each stretch of replayable producers.
  [[nodiscard]] std::vector<ReplayStats> replay_stats() const;

  /// Ends a series of frames. Each serial producer gets a call of `on_flush`, and what it puts there reaches
  /// its consumers as usual. Frames that are submitted afterwards have no previous products. The flush also
  /// travels down the pipeline's channels, however full they are.
  ///
  /// The calls happen in extra frames that have no input. There is one such frame for each serial producer in
  /// the longest chain of serial producers, and always at least one. This returns their futures in order, and
  /// blocks and throws as `submit` does.
  std::vector<Future<Frame>> flush();

  /// The text that Graph::graphviz gives for this pipeline's graph.
  [[nodiscard]] std::string graphviz() const;

  [[nodiscard]] Engine& engine(Passkey /*key*/) const noexcept { return *engine_; }

 protected:
  PipelineBase(Runtime& runtime, Graph graph, const PipelineOptions& options, const ValueType& input);
  ~PipelineBase();

  /// Moves from `input`, unless the pipeline is full and `wait` is false: then the future is empty.
  Future<Frame> push(void* input, bool wait);
  /// `next` gives null at the end.
  void pump(const std::function<void*()>& next, const Sink& sink, Order order);

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace detail

/// The running form of a Graph, whose input is an `Input`. A frame's producers run one after another, and
/// frames run side by side on the executor. Any threads may call at once.
///
/// The destructor drains the pipeline and then destroys the producers. On a thread that may not wait, both
/// steps happen in the background.
template <class Input>
class Pipeline : public detail::PipelineBase {
 public:
  /// Throws what Graph::check does, or if the graph's input is not an `Input`, or an option is invalid.
  Pipeline(Runtime& runtime, Graph graph, const PipelineOptions& options = {})
      : PipelineBase{runtime, std::move(graph), options, detail::movable_type<Input>} {}

  /// Adds a frame, and blocks while the pipeline is full. The future becomes ready when all the frame's work
  /// has ended. If the frame fails, the future gets its first error as soon as its producers have run.
  ///
  /// Throws if the runtime is closed or has faulted. It also throws if it would have to wait inside one of
  /// the pipeline's own producers, or on the completion watcher.
  Future<Frame> submit(Input input) { return push(std::addressof(input), true); }

  /// As `submit`, but if the pipeline is full it gives nothing, and does not move from `input`.
  [[nodiscard]] std::optional<Future<Frame>> try_submit(Input&& input) {
    Future<Frame> frame = push(std::addressof(input), false);
    return frame.valid() ? std::optional{std::move(frame)} : std::nullopt;
  }

  /// Submits what `source` returns until it returns nothing, and hands every frame to `sink`, failed ones
  /// too. Both functions run on this thread, and `source` is called only when the pipeline has room.
  ///
  /// The run also ends on `cancel`, and on an error, which is then rethrown. That error may be an exception
  /// from `source` or `sink`, a device fault, or a frame's failure under OnError::stop. Unless the sink
  /// itself threw, it still gets every frame that was submitted.
  void run(const std::function<std::optional<Input>()>& source, const Sink& sink,
           Order order = Order::as_submitted) {
    std::optional<Input> input;
    const auto next = [&]() -> void* {
      std::optional<Input> made = source();
      return made ? std::addressof(input.emplace(std::move(*made))) : nullptr;
    };
    pump(next, sink, order);
  }
};

}  // namespace sluice
