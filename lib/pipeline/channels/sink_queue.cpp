#include "pipeline/channels/sink_queue.hpp"

#include <utility>

#include "pipeline/pump.hpp"

namespace sluice::detail {
namespace {

thread_local constinit int sinks_running = 0;

}  // namespace

bool SinkQueue::running_here() noexcept { return sinks_running > 0; }

bool SinkQueue::full() const noexcept {
  const std::scoped_lock lock{mutex_};
  return frames_.size() >= engine_.capacity();
}

void SinkQueue::add(Ref<FrameFuture> frame) {
  FrameFuture& added = *frame;
  {
    const std::scoped_lock lock{mutex_};
    frames_.push_back(std::move(frame));
    if (frames_.size() > 1) return;
  }
  engine_.joints()->begin_busy();
  await(added);
}

void SinkQueue::await(FrameFuture& frame) noexcept {
  if (!frame.outcome.listen(*this)) notify();
}

void SinkQueue::notify() noexcept { engine_.executor().post(*this); }

void SinkQueue::run() noexcept {
  const NoKeeper no_keeper;
  std::unique_lock lock{mutex_};
  Ref<FrameFuture> frame = std::move(frames_.front());
  lock.unlock();

  ++sinks_running;
  ++this_thread.unfinished;
  const std::uint64_t index = frame->index;
  or_report([&] { call_sink(engine_, sink_, index, Future<Frame>{passkey, FutureBase{std::move(frame)}}); });
  --this_thread.unfinished;
  --sinks_running;

  lock.lock();
  frames_.pop_front();
  FrameFuture* const next = frames_.empty() ? nullptr : frames_.front().get();
  lock.unlock();
  Joints& joints = *engine_.joints();
  joints.feed();
  if (next != nullptr) return await(*next);
  joints.end_busy();
}

}  // namespace sluice::detail
