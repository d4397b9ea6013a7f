#include "ordering.hpp"

#include <algorithm>
#include <utility>

namespace sluice::sim {

std::shared_ptr<Stream> Ordering::make_stream(int device, unsigned flags, bool legacy) {
  auto stream = std::make_shared<Stream>();
  stream->id = ++last_id_;
  stream->device = device;
  stream->flags = flags;
  stream->legacy = legacy;

  // Clocks stay short because a new stream counts on in the slot of one whose end the host has seen.
  const auto ended = std::ranges::find_if(streams_, [&](const auto& old) {
    return old->destroyed && old->queue.empty() && host_.covers({old->slot, old->queued});
  });
  stream->slot = static_cast<std::size_t>(ended - streams_.begin());
  if (ended == streams_.end()) {
    streams_.push_back(stream);
  } else {
    stream->queued = stream->requested = stream->wanted = stream->done = (*ended)->queued;
    *ended = stream;
  }
  return stream;
}

Label Ordering::push(const std::shared_ptr<Stream>& stream, std::string_view name, Operation operation) {
  const Label label{name, stream->id, stream->legacy, {stream->slot, ++stream->queued}, ++serial_};
  stream->clock.merge(host_);
  stream->clock.set(label.stamp);
  operation.label = label;
  operation.clock = stream->clock;
  scheduler_.add(stream, std::move(operation));
  return label;
}

Label Ordering::enqueue(const std::shared_ptr<Stream>& stream, std::string_view name, Operation::Kind kind,
                        Operation::Work work) {
  join_legacy(stream);
  Operation operation;
  operation.kind = kind;
  operation.work = std::move(work);
  return push(stream, name, std::move(operation));
}

void Ordering::wait(const std::shared_ptr<Stream>& stream, const Snapshot& other) {
  const Point& point = other.point;
  const bool needless = point.reached() || stream->clock.covers({point.stream->slot, point.count});
  stream->clock.merge(other.clock);
  if (needless) return;
  Operation operation;
  operation.after = point;
  push(stream, "cudaStreamWaitEvent", std::move(operation));
}

void Ordering::after_all(const char* call, Operation::Work work) {
  if (!last_in_line_) {
    last_in_line_ = make_stream(cudaInvalidDeviceId, cudaStreamNonBlocking);
    last_in_line_->id = 0;
  }
  for (const auto& other : streams_) wait(last_in_line_, snapshot(other));
  enqueue(last_in_line_, call, Operation::Kind::bookkeeping, std::move(work));
  scheduler_.request({last_in_line_, last_in_line_->queued});
}

void Ordering::join_legacy(const std::shared_ptr<Stream>& stream) {
  if (!stream->legacy && !stream->blocking()) return;
  for (const auto& other : streams_) {
    if (other->device == stream->device && (stream->legacy ? other->blocking() : other->legacy)) {
      wait(stream, snapshot(other));
    }
  }
}

}  // namespace sluice::sim
