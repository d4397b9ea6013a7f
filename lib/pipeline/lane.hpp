#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/frame_future.hpp"
#include "pipeline/step.hpp"
#include "pipeline/stretch.hpp"

namespace sluice::detail {

class Engine;

/// Carries one frame at a time through the graph. One thread runs it at a time, so its steps need no locks.
/// When every step that is left must wait, it gives the thread back and is posted again later. The frame ends
/// when its steps have run and all that they queued has ended.
class Lane final : public PendingInputs {
 public:
  Lane(Engine& engine, std::size_t index, int device, std::shared_ptr<FrameNeeds> needs);

  /// The engine whose lane this thread is running, if any.
  static const Engine* running_engine() noexcept;

  [[nodiscard]] RuntimeState& state() const noexcept { return state_; }
  [[nodiscard]] MemoryUser& memory_user() noexcept { return memory_user_; }
  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] std::uint64_t frame() const noexcept { return frame_; }
  /// Unlike frames, turns have no gaps.
  [[nodiscard]] std::uint64_t turn() const noexcept { return turn_; }
  [[nodiscard]] std::uint64_t series() const noexcept { return future_->series; }
  /// Whether its frame is the last of a flush.
  [[nodiscard]] bool ends_series() const noexcept;
  /// It is 0 unless the frame belongs to a flush.
  [[nodiscard]] std::size_t flush_round() const noexcept { return future_->flush_round; }

  /// Posts the lane, which is free and has been admitted as a user of memory.
  void start(Ref<FrameFuture> future, std::uint64_t turn) noexcept;

  // For steps, while the lane runs.

  /// Whether the frame was cancelled or the runtime has failed, which then is the frame's error.
  bool interrupted() noexcept;
  /// The first error is the frame's.
  void fail(Failure failure) noexcept;
  [[nodiscard]] const Failure& failure() const noexcept { return failure_; }
  [[nodiscard]] FrameFuture& future() const noexcept { return *future_; }
  /// Each call is matched by one of `work_ended`.
  void expect_work() noexcept { ++memory_user_.unfinished; }
  /// Notes where a scope ended. If the scope's work is not in the stream's queue, pass it as `unqueued`. The
  /// lane queues it if it is still the frame's last on that stream when the lane parks or leaves.
  void note_queued(Point point, QueuedWork* unqueued = nullptr) noexcept;
  /// All the slot's users have run, so the value gives up its buffers.
  void give_up(Slot& slot) noexcept;
  /// Finishes the stream's work if it has all ended, and otherwise has the watcher do so promptly.
  static void await(Stream& stream, CudaSection& section) noexcept;

  // For steps, from any thread.

  void wake(Step& step) noexcept;
  void work_ended() noexcept;

 private:
  struct Run final : sluice::Task {
    explicit Run(Lane& owner) noexcept : lane{owner} { mark_as_lane(passkey); }
    void run() noexcept override { lane.run_steps(); }
    Lane& lane;
  };

  /// The frame's last work on one stream.
  struct End {
    Point point;
    QueuedWork* unqueued;
  };

  struct FreeAligned {
    void operator()(std::byte* bytes) const noexcept { ::operator delete(bytes, alignment); }
    std::align_val_t alignment;
  };

  void make_slots();
  void begin_frame() noexcept;
  void run_steps() noexcept;
  bool run_until_parked(CudaSection& section) noexcept;
  void mark(Point point) const noexcept;
  void follow(End& end, CudaSection& section) noexcept;
  void destroy_after_uses(Slot& slot) noexcept;
  void leave_streams(CudaSection& section) noexcept;
  void await_ends(CudaSection& section) noexcept;
  void inputs_resolved() noexcept override;

  Engine& engine_;
  RuntimeState& state_;
  std::size_t index_;
  int device_;
  Run task_{*this};
  MemoryUser memory_user_;

  std::unique_ptr<std::byte, FreeAligned> values_;
  std::vector<Slot> slots_;     // By product, and a last one that is always absent.
  std::vector<Slot> acquired_;  // By step.
  std::vector<Slot*> counted_;
  std::deque<Step> steps_;
  std::vector<std::unique_ptr<Stretch>> stretches_;
  std::vector<Step*> roots_;
  Origin nowhere_;

  Ref<FrameFuture> future_;
  std::uint64_t frame_ = 0;
  std::uint64_t turn_ = 0;
  bool begun_ = false;
  std::chrono::steady_clock::time_point began_at_;
  bool failed_ = false;
  Failure failure_;
  Step::Queue ready_;
  std::size_t steps_left_ = 0;
  unsigned frames_without_query_ = 0;
  std::vector<End> ends_;  // The newest comes last.
  PointSet uses_;          // Room for `give_up`.

  std::mutex mutex_;
  Step::Queue woken_;
  bool parked_ = false;
};

}  // namespace sluice::detail
