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
    return old->destroyed && old->queue.empty() && host_.covers(Stamp{old->slot, old->queued});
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

std::shared_ptr<Stream> Ordering::take_branch(const Stream& stream, Clock before) {
  before.merge(host_);
  const auto free = std::ranges::find_if(branches_, [&](const auto& branch) {
    return before.covers(Stamp{branch->slot, branch->queued}) && before.covers(branch->clock);
  });
  auto branch =
      free != branches_.end() ? *free : branches_.emplace_back(make_stream(0, cudaStreamNonBlocking));
  branch->id = stream.id;
  branch->device = stream.device;
  branch->graph_launch = stream.label({});
  return branch;
}

const std::shared_ptr<Stream>& Ordering::hidden(std::shared_ptr<Stream>& stream) {
  if (!stream) {
    stream = make_stream(cudaInvalidDeviceId, cudaStreamNonBlocking);
    stream->id = 0;
  }
  return stream;
}

Label Ordering::push(const std::shared_ptr<Stream>& stream, std::string_view name, Operation operation) {
  Label label = stream->label(name);
  label.stamp = {stream->slot, ++stream->queued};
  label.serial = ++serial_;
  if (settings_.hardware_queues != 0 && stream->id != 0) {
    Point& end = hardware_queues_[{stream->device, stream->id % settings_.hardware_queues}];
    operation.behind = std::exchange(end, {stream, stream->queued});
  }
  stream->clock.merge(host_);
  stream->clock.set(label.stamp);
  operation.label = label;
  operation.clock = stream->clock;
  scheduler_.add(stream, std::move(operation));
  return label;
}

Label Ordering::enqueue(const std::shared_ptr<Stream>& stream, std::string_view name, Operation::Kind kind,
                        Operation::Work work, std::shared_ptr<const void> owner) {
  join_legacy(stream);
  Operation operation;
  operation.kind = kind;
  operation.work = std::move(work);
  operation.owner = std::move(owner);
  return push(stream, name, std::move(operation));
}

void Ordering::wait(const std::shared_ptr<Stream>& stream, const Snapshot& other) {
  const Point& point = other.point;
  const bool needless = point.reached() || stream->clock.covers(Stamp{point.stream->slot, point.count});
  stream->clock.merge(other.clock);
  if (needless) return;
  Operation operation;
  operation.after = point;
  push(stream, "cudaStreamWaitEvent", std::move(operation));
}

void Ordering::after_all(const char* call, Operation::Work work) {
  hidden(last_in_line_);
  for (const auto& other : streams_) wait(last_in_line_, snapshot(other));
  enqueue(last_in_line_, call, Operation::Kind::bookkeeping, std::move(work));
  scheduler_.request({last_in_line_, last_in_line_->queued});
}

void Ordering::call_back(const char* call, Operation::Work work) {
  enqueue(hidden(callbacks_), call, Operation::Kind::callback, std::move(work));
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
