#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "pipeline/step.hpp"
#include "pipeline/ticket.hpp"

namespace sluice::detail {

class Engine;

/// Carries one frame at a time through the graph. One thread runs it at a time, so its scheduling needs no
/// locks; when every step that is left must wait, it gives the thread back and is posted again later. The
/// frame ends when its steps have run and all that they queued has ended.
class alignas(64) Lane final : public Task {
 public:
  Lane(Engine& engine, std::size_t index, int device);

  /// The engine whose lane this thread is running, if any.
  static const Engine* running_engine() noexcept;

  [[nodiscard]] Core& core() const noexcept { return core_; }
  [[nodiscard]] std::size_t index() const noexcept { return index_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] std::uint64_t frame() const noexcept { return frame_; }
  /// Unlike frames, turns have no gaps.
  [[nodiscard]] std::uint64_t turn() const noexcept { return turn_; }

  /// Posts the lane, which is free.
  void start(Ref<Ticket> ticket, std::uint64_t turn) noexcept;
  void run() noexcept override;
  /// Gives a free lane's events back to their pools.
  void return_events() noexcept;

  // For steps, while the lane runs.

  /// False while every producer so far has made all its products, and nothing says that the frame should
  /// stop.
  [[nodiscard]] bool troubled() const noexcept {
    return troubled_ || frame_ < cancelled_below_.load(std::memory_order_relaxed);
  }
  void note_trouble() noexcept { troubled_ = true; }
  /// Whether the frame was cancelled or the runtime has failed, which then is the frame's error.
  bool interrupted() noexcept {
    return (!health_.usable() || frame_ < cancelled_below_.load(std::memory_order_relaxed)) && interrupt();
  }
  /// The first error is the frame's.
  void fail(Failure failure) noexcept;
  void queued(const Mark& mark) noexcept {
    ++queued_;
    if (tail_->stream != mark.stream) (++tail_)->stream = mark.stream;
    tail_->position = mark.position;
  }
  /// Finishes the stream's work if it has all ended, and otherwise has the watcher do so promptly.
  static void await(Stream& stream, CudaSection& section) noexcept;

  // For steps, from any thread.

  void wake(Step& step) noexcept;
  void work_ended(std::size_t count) noexcept {
    if (unfinished_.fetch_sub(count, std::memory_order_acq_rel) == count) end_frame();
  }

 private:
  struct Tail {
    Stream* stream = nullptr;
    std::uint64_t position = 0;
  };

  struct FreeAligned {
    void operator()(std::byte* bytes) const noexcept { ::operator delete(bytes, alignment); }
    std::align_val_t alignment;
  };

  bool run_steps(CudaSection& section) noexcept;
  bool interrupt() noexcept;
  void end_frame() noexcept;

  Engine& engine_;
  Core& core_;
  const Health& health_;
  const std::atomic<std::uint64_t>& cancelled_below_;
  std::size_t index_;
  int device_;

  std::unique_ptr<std::byte, FreeAligned> values_;
  std::vector<Slot> slots_;  // By product, and a spare.
  std::deque<Step> steps_;
  std::vector<Step*> roots_;
  std::vector<Slot*> kept_;
  Origin nowhere_;

  Ref<Ticket> ticket_;
  std::uint64_t frame_ = 0;
  std::uint64_t turn_ = 0;
  bool begun_ = false;
  bool failed_ = false;
  bool troubled_ = false;
  Failure failure_;
  Step::ReadyQueue ready_;
  std::size_t steps_left_ = 0;
  std::size_t queued_ = 0;
  std::vector<Tail> tails_;  // After a blank, the lane's last work on each stream, some more than once.
  Tail* tail_;

  std::atomic<Step*> woken_{nullptr};
  std::atomic<std::size_t> unfinished_{0};
};

}  // namespace sluice::detail
