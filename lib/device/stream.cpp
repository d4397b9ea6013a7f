#include "device/stream.hpp"

#include <algorithm>

#include "device/stream_pool.hpp"
#include "device/watcher.hpp"

namespace sluice {

StreamLease::StreamLease(detail::Passkey /*key*/, detail::Stream& stream) noexcept : stream_{&stream} {
  stream.retain();
}

StreamLease::~StreamLease() {
  if (stream_ == nullptr || !detail::process_running()) return;
  stream_->claim.close();
  stream_->release();
}

cudaStream_t StreamLease::handle() const& {
  if (stream_ == nullptr) detail::raise(ErrorKind::invalid_use, "this stream lease is empty");
  return stream_->handle();
}

namespace detail {

Stream::Stream(StreamPool& pool, unsigned index, bool foreign) noexcept
    : events{*this, pool.events(), pool.health()},
      pool_{pool},
      watcher_{pool.watcher()},
      device_{pool.device()},
      index_{index},
      foreign_{foreign} {}

void Stream::bind(cudaStream_t handle, Priority priority) noexcept {
  static std::atomic<std::uint64_t> last_id{0};
  handle_ = handle;
  priority_.store(priority, std::memory_order_relaxed);
  id_ = ++last_id;
  timeline.forget_waits();
}

bool Stream::is_after(const PointSet& points) const noexcept {
  return points.complete() && std::ranges::all_of(points, [this](Point point) { return is_after(point); });
}

void Stream::wait_for(Point point) {
  if (is_after(point)) return;
  point.stream->events.make_wait(*this, point.position);
  point.stream->watcher().follow(point);  // It may have recorded an event, which has to be returned.
}

void Stream::finish_after(std::uint64_t position, QueuedWork& unfinished) noexcept {
  work.push(unfinished, position);
  // The thread that found the position passed may have looked at the queue before the work was there.
  if (timeline.passed() >= position) watcher_.finish_passed(*this);
}

}  // namespace detail
}  // namespace sluice
