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
  /// Frames in flight. Lanes take turns over the runtime's devices.
  std::size_t lanes = 4;
  /// Frames that may wait for a lane before the pipeline is full.
  std::size_t backlog = 4;
  OnError on_error = OnError::keep_going;
  /// Null means the runtime's.
  std::shared_ptr<Executor> executor{};
  /// The most device memory that one frame holds at a time. When memory is limited or short, a frame starts
  /// only if this much is left for it. Empty means the most that a frame has held so far.
  std::optional<std::size_t> frame_bytes{};
  /// Whether a product on another device than its reader's is copied there, as copy_to_device does, instead
  /// of being refused. A frame copies it once for each device.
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

  /// Blocks until no frame is left: every future has resolved, and all their work has ended. Throws from one
  /// of its own producers, and on the completion watcher. One that reads a Channel also waits for its sink,
  /// and for the items that are on their way to it.
  void drain();

  /// Fails, as cancelled, every frame that still has a producer to run; those producers are skipped. Never
  /// waits. Frames submitted afterwards run as usual. Throws in a forked child and during exit. The
  /// readers of its channels are cancelled too.
  void cancel();

  /// The counters of each stretch of replayable producers.
  [[nodiscard]] std::vector<ReplayStats> replay_stats() const;

  /// Ends a series of frames: each serial producer gets its last call, and what it puts flows on as usual.
  /// That takes frames with no input, one for each serial producer in the longest chain of them, and at least
  /// one. It gives their futures in order, and blocks and throws as `submit` does. Frames that are submitted
  /// afterwards have no previous products. The flush travels down its channels, however full they are.
  std::vector<Future<Frame>> flush();

  /// What Graph::graphviz gave for its graph.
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
/// frames run side by side on the executor. Any threads may call at once. The destructor drains it, and then
/// destroys the producers; where it cannot wait, that happens in the background.
template <class Input>
class Pipeline : public detail::PipelineBase {
 public:
  /// Throws what Graph::check does, or if the graph's input is not an `Input`, or an option is invalid.
  Pipeline(Runtime& runtime, Graph graph, const PipelineOptions& options = {})
      : PipelineBase{runtime, std::move(graph), options, detail::movable_type<Input>} {}

  /// Adds a frame, and blocks while the pipeline is full. The future fails with the frame's first error as
  /// soon as its producers have run, or is ready when all their work has ended. Throws if the runtime is
  /// closed or has faulted, or if one of its own producers or the completion watcher would have to wait.
  Future<Frame> submit(Input input) { return push(std::addressof(input), true); }

  /// As `submit`, but if the pipeline is full it gives nothing, and does not move from `input`.
  [[nodiscard]] std::optional<Future<Frame>> try_submit(Input&& input) {
    Future<Frame> frame = push(std::addressof(input), false);
    return frame.valid() ? std::optional{std::move(frame)} : std::nullopt;
  }

  /// Submits what `source` gives until it gives nothing, and hands every frame to `sink`, failed ones too.
  /// Both run on this thread, and the source only when there is room. It also ends on `cancel`, and on an
  /// error that is then rethrown: the source's, the sink's, a device fault, or a frame's with OnError::stop.
  /// Unless the sink threw, it still gets every frame that was submitted.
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
