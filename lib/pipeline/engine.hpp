#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <sluice/pipeline/pipeline.hpp>

#include "pipeline/channels/joints.hpp"
#include "pipeline/lane.hpp"
#include "pipeline/stretch_plan.hpp"

namespace sluice::detail {

/// Admits frames, and hands them to lanes in order as lanes and memory allow. It keeps itself alive, and its
/// runtime from closing, while any frame is unfinished.
class Engine final : public Resource, public std::enable_shared_from_this<Engine> {
 public:
  Engine(Runtime& runtime, Graph graph, const PipelineOptions& options);
  ~Engine() override = default;

  [[nodiscard]] RuntimeState& state() const noexcept { return runtime_.state(passkey); }
  [[nodiscard]] const RuntimeLink& runtime() const noexcept { return runtime_; }
  /// Null if no producer is replayable.
  [[nodiscard]] Stretches* stretches() const noexcept { return stretches_.get(); }
  [[nodiscard]] std::vector<ReplayStats> replay_stats() const;
  [[nodiscard]] Executor& executor() const noexcept { return *executor_; }
  [[nodiscard]] const Graph& graph() const noexcept { return graph_; }
  [[nodiscard]] const Wiring& wiring() const noexcept { return wiring_; }
  [[nodiscard]] const std::vector<Stage>& stages() const noexcept { return stages_; }
  [[nodiscard]] const FrameFormat& frame_format() const noexcept { return frame_format_; }
  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  /// One more than the highest device id if products are fetched to their readers, and otherwise 0.
  [[nodiscard]] std::size_t fetching_devices() const noexcept { return fetching_devices_; }
  [[nodiscard]] bool stops_on_error() const noexcept { return on_error_ == OnError::stop; }
  [[nodiscard]] bool outputs_may_hold_memory() const noexcept { return outputs_may_hold_memory_; }
  [[nodiscard]] std::uint64_t cancelled_below() const noexcept { return cancelled_below_; }
  [[nodiscard]] std::uint64_t cancellations() const noexcept { return cancellations_.load(); }
  /// Whether this thread could be among what `drain` waits for.
  [[nodiscard]] bool in_use_here() const noexcept {
    return this_thread.retiring || Lane::running_engine() == this || (joints_ && Joints::in_use_here());
  }

  /// Null if the pipeline is full and `wait` is false. A flush is one frame with no input for each round from
  /// 1 to Wiring::flush_frames.
  Ref<FrameFuture> submit(void* input, bool wait, std::size_t flush_round = 0);
  void cancel();
  void drain();
  /// Destroys the producers. The pipeline is drained, and takes no more frames.
  void dismantle() noexcept;

  /// Its channels, in and out. It is null if there are none.
  [[nodiscard]] Joints* joints() const noexcept { return joints_.get(); }

  /// For a lane whose frame has failed, while its work goes on.
  void fail_early(FrameFuture& future, Failure failure) noexcept;
  /// For a lane that is done with its frame. The lane and the engine may be gone when this returns.
  void end_frame(Lane& lane, Ref<FrameFuture> future, std::exception_ptr error) noexcept;

  /// The frames that have a lane, and wait for a thread. The lanes keep the count.
  std::atomic<std::size_t> frames_not_begun{0};

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override {}

 private:
  friend class Joints;
  using Lock = std::unique_lock<std::mutex>;

  void add_stage(Node& node, std::size_t lanes);
  void add_lanes(const PipelineOptions& options);
  bool admit(bool wait);
  Ref<FrameFuture> add_frame(void* input, bool wait, std::size_t flush_round, Gap gap);
  void count_unfinished();
  void start_frames(Lock& lock) noexcept;
  void free_places(std::size_t count, Lock& lock) noexcept;
  void finish_frames(std::size_t count) noexcept;
  void count_finished(std::size_t count) noexcept;
  void stop(std::uint64_t failed_frame) noexcept;
  void cancel_backlog(Lock& lock) noexcept;
  void refuse(FrameFuture& future) noexcept;

  RuntimeLink runtime_;
  std::shared_ptr<Executor> executor_;
  Graph graph_;
  Wiring wiring_;
  FrameFormat frame_format_;
  std::size_t capacity_;
  OnError on_error_;
  bool outputs_may_hold_memory_;
  std::size_t fetching_devices_ = 0;
  std::vector<Stage> stages_;
  std::shared_ptr<Stretches> stretches_;
  std::vector<std::unique_ptr<Lane>> lanes_;
  std::atomic<std::uint64_t> cancelled_below_{0};
  std::atomic<std::uint64_t> cancellations_{0};

  mutable std::mutex mutex_;
  std::condition_variable has_room_;
  Ref<FrameFuture> backlog_;
  FrameFuture* backlog_end_ = nullptr;
  std::size_t admitted_ = 0;    // Frames that take up a place.
  std::size_t unfinished_ = 0;  // Those, and frames whose futures are being resolved.
  std::uint64_t next_frame_ = 0;
  std::uint64_t next_position_ = 0;
  std::uint64_t next_turn_ = 0;
  std::uint64_t series_ = 0;

  std::condition_variable drained_;
  std::vector<Lane*> free_lanes_;
  std::optional<std::uint64_t> stopped_by_;
  std::optional<RuntimeState::Entry> entry_;
  std::shared_ptr<Engine> self_;
  std::unique_ptr<Joints> joints_;
};

}  // namespace sluice::detail
