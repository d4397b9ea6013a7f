#include "device/event_log.hpp"

#include <algorithm>

#include "device/cuda_section.hpp"
#include "device/stream.hpp"

namespace sluice::detail {

std::span<EventLog::Entry> EventLog::from(std::uint64_t position) noexcept {
  const std::span live{entries_.data() + first_, end_ - first_};
  return {std::ranges::lower_bound(live, position, {}, &Entry::position), live.end()};
}

void EventLog::record() {
  if (end_ == entries_.size()) {
    if (2 * first_ > end_) {
      std::rotate(entries_.data(), entries_.data() + first_, entries_.data() + end_);
      end_ -= std::exchange(first_, 0);
    } else {
      entries_.emplace_back();
    }
  }
  // Both are read before the record, which therefore covers all that they stand for.
  Entry& entry = entries_[end_];
  entry.position = stream_.timeline.end();
  stream_.timeline.copy_awaited(entry.awaited);
  entry.event = pool_.take();
  if (const cudaError_t error = cudaEventRecord(entry.event, stream_.handle()); error != cudaSuccess) {
    const std::exception_ptr refusal = caught([error] { check(error, "cudaEventRecord"); });
    pool_.put(entry.event);
    std::rethrow_exception(refusal);
  }
  ++end_;
}

void EventLog::cover(std::uint64_t position) {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  if (stream_.timeline.passed() < position && from(position).empty()) record();
}

void EventLog::make_wait(Stream& waiter, std::uint64_t position) {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  if (stream_.timeline.passed() >= position) return;
  if (from(position).empty()) record();
  const Entry& entry = from(position).front();
  check(cudaStreamWaitEvent(waiter.handle(), entry.event, 0), "ordering one stream after another");
  // Another runtime's streams may be gone before the waiter is, so it keeps no points on them.
  if (waiter.same_runtime(stream_)) waiter.timeline.note_wait({&stream_, entry.position}, entry.awaited);
}

void EventLog::poll(std::uint64_t wanted) noexcept {
  const DriverVisit visit;
  const DeferredReports reports;
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || !process_running()) return;
  query(from(stream_.timeline.passed() + 1), wanted);
}

void EventLog::query(std::span<Entry> pending, std::uint64_t wanted) noexcept {
  Timeline& timeline = stream_.timeline;
  if (pending.empty()) {
    if (timeline.passed() < wanted) query_stream();
    return;
  }
  if (const cudaError_t error = ensure_context(stream_.device()); error != cudaSuccess) {
    static_cast<void>(has_ended(error));
    return;
  }
  const RelaxedCapture relaxed;
  if (has_ended(cudaEventQuery(pending.back().event))) {
    timeline.pass(pending.back().position);
  } else {
    for (const Entry& entry : pending.first(pending.size() - 1)) {
      if (!has_ended(cudaEventQuery(entry.event))) break;
      timeline.pass(entry.position);
    }
  }
}

void EventLog::query_stream() noexcept {
  const CudaSection section;
  // The legacy stream's handle means the current device's.
  if (const cudaError_t error = make_current(stream_.device()); error != cudaSuccess) {
    static_cast<void>(has_ended(error));
    return;
  }
  const RelaxedCapture relaxed;
  // A scope may have the stream open, and a query would ruin a capture of its own.
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (cudaStreamIsCapturing(stream_.handle(), &capture) != cudaSuccess) static_cast<void>(cudaGetLastError());
  if (capture != cudaStreamCaptureStatusNone) return;
  const std::uint64_t end = stream_.timeline.end();
  if (has_ended(cudaStreamQuery(stream_.handle()))) stream_.timeline.pass(end);
}

void EventLog::sleep(std::uint64_t wanted) noexcept {
  const DriverVisit visit;
  std::unique_lock lock{mutex_};
  if (!process_running()) return;
  const std::span pending = from(stream_.timeline.passed() + 1);
  // If the host has fallen behind, one query of the newest event spares a call for each of the others.
  if (pending.size() != 1) query(pending.last(std::min<std::size_t>(pending.size(), 1)), wanted);
  if (pending.empty() || stream_.timeline.passed() >= pending.front().position) return;
  const std::uint64_t position = pending.front().position;
  cudaEvent_t event = slept_on_ = pending.front().event;
  lock.unlock();
  cudaError_t answer = ensure_context(stream_.device());
  if (answer == cudaSuccess) {
    const RelaxedCapture relaxed;
    answer = cudaEventSynchronize(event);
  }
  lock.lock();
  slept_on_ = nullptr;
  if (has_ended(answer)) stream_.timeline.pass(position);
}

bool EventLog::has_ended(cudaError_t answer) noexcept {
  if (answer == cudaSuccess || answer == cudaErrorNotReady) {
    patience_ends_.reset();
    return answer == cudaSuccess;
  }
  const std::exception_ptr error = caught([answer] { check(answer, "work on the device failed"); });
  if (!process_running()) return false;
  // A passing error says nothing about the work, so ask again. One that never passes is as bad as a fault.
  if (!is_fatal(answer)) {
    if (!patience_ends_) patience_ends_ = deadline_after(std::chrono::seconds{2});
    if (std::chrono::steady_clock::now() < *patience_ends_) return false;
    health_.lose_track();
  }
  health_.fail(error);
  stream_.timeline.pass(stream_.timeline.end());
  return true;
}

bool EventLog::return_passed(PointSet& ended) noexcept {
  const DeferredReports reports;
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock) return false;
  for (; first_ < end_ && entries_[first_].position <= stream_.timeline.passed(); ++first_) {
    const Entry& entry = entries_[first_];
    if (entry.event == slept_on_) return false;
    if (!health_.faulted()) ended.add(entry.awaited);
    pool_.put(entry.event);
  }
  return true;
}

}  // namespace sluice::detail
