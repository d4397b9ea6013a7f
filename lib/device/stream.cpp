#include "device/stream.hpp"

#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/this_thread.hpp"
#include "device/cuda_section.hpp"
#include "device/stream_pool.hpp"
#include "device/watcher.hpp"

namespace sluice {

StreamLease::StreamLease(detail::Stream& stream) noexcept : stream_{&stream} { stream.retain(); }

StreamLease::~StreamLease() {
  if (stream_ == nullptr) return;
  stream_->claim.close();
  stream_->release();
}

cudaStream_t StreamLease::handle() const& {
  if (stream_ == nullptr) detail::raise(ErrorKind::invalid_use, "this stream lease is empty");
  return stream_->handle();
}

namespace detail {

Stream::Stream(StreamPool& pool, unsigned index, bool foreign) noexcept
    : pool_{pool},
      events_{pool.events()},
      health_{pool.health()},
      clock_{pool.clock()},
      watcher_{pool.watcher()},
      device_{pool.device()},
      index_{index},
      foreign_{foreign} {}

void Stream::bind(cudaStream_t handle, Priority priority) noexcept {
  static std::atomic<std::uint64_t> last_id{0};
  handle_ = handle;
  priority_.store(priority, std::memory_order_relaxed);
  id_ = ++last_id;
}

void Stream::begin_queue_and_unlock(Work& first) noexcept {
  head_ = &first;
  const bool was_listed = std::exchange(listed_, true);
  mutex_.unlock();
  if (!was_listed) watcher_->list(*this);
}

void Stream::call_watcher() noexcept { watcher_->attend(*this); }

Mark Stream::submit_failed(Work& work, bool fixed) noexcept {
  if (!process_running()) {
    work.holds.abandon();
    return {};
  }
  if (fixed) return fence(work);
  mutex_.lock();
  return {this, append_and_unlock(work, false), &work};
}

// The owner may destroy or capture the stream as soon as the scope ends, so it cannot be asked later.
Mark Stream::fence(Work& work) noexcept {
  Mark mark;
  bool capturing = false;
  const auto record = [&] {
    capturing = is_capturing(handle_);
    if (!capturing) mark = {this, submit(work), &work};
  };
  const auto drain = [&] { check(cudaStreamSynchronize(handle_), "cudaStreamSynchronize"); };
  const std::exception_ptr error = caught(record) && caught(record) ? caught(drain) : nullptr;
  const bool lost = error && !health_.notice(error);  // After a fault nothing runs any more.
  if (lost || capturing) work.holds.abandon();
  return mark;
}

void Stream::make_wait(cudaStream_t waiter, const Mark& mark) {
  // The lock keeps the work queued, and so its event from being recorded again for someone else.
  mutex_.lock();
  cudaError_t error = cudaSuccess;
  if (passed() < mark.position) {
    // Failed work has no event to show, so it gets a private fence.
    if (!mark.work->recorded) error = cudaEventRecord(mark.work->event.get(), handle_);
    if (error == cudaSuccess) error = cudaStreamWaitEvent(waiter, mark.work->event.get(), 0);
  }
  mutex_.unlock();
  check(error, "ordering one stream after another");
}

Mark Stream::last_holder(const Counted& object) {
  const std::scoped_lock lock{mutex_};
  Mark last;
  for (const Work* work = head_; work != nullptr; work = work != tail_ ? work->next : nullptr) {
    if (work->holds.contains(object)) last = {this, work->position, work};
  }
  return last;
}

void Stream::hold_until_drained(Counted& object) {
  const std::scoped_lock lock{mutex_};
  if (tail_ != nullptr) tail_->holds.hold(object);
}

[[gnu::flatten]] bool Stream::reap(Effort effort) noexcept {
  if (idle() || reaping_.exchange(true, std::memory_order_acquire)) return false;
  const std::uint64_t before = passed();
  if (lock_to_reap(effort)) {
    Work* const first = head_;
    Work* const last = tail_;
    mutex_.unlock();
    if (first != nullptr) {
      if (effort != Effort::glance) {
        retire_in_turn(*first, *last, effort);
      } else if (has_ended(*last, Effort::glance)) {
        retire(batch_from(*first, *last), *last, Effort::glance);
      }
    }
  }
  const bool retired = passed() != before;
  reaping_.store(false, std::memory_order_release);
  return retired;
}

// The lock's holder may be stuck in a CUDA call, and the thread that polls has other streams to see to.
bool Stream::lock_to_reap(Effort effort) noexcept {
  if (effort == Effort::poll) return mutex_.try_lock();
  mutex_.lock();
  return true;
}

inline Stream::Batch Stream::batch_from(Work& first, const Work& last) noexcept {
  Batch batch{&first, 1};
  while (batch.end != &last && batch.end->silent()) batch = {batch.end->next, batch.count + 1};
  return batch;
}

[[gnu::noinline, gnu::flatten]] void Stream::retire_in_turn(Work& first, Work& last, Effort effort) noexcept {
  Batch batch = batch_from(first, last);
  // One query may spare a call for each batch.
  if (batch.end != &last && has_ended(last, Effort::glance)) {
    retire(batch, last, effort);
    return;
  }
  while (true) {
    // A failed scope's work has no event: it has ended when a later event has, or the whole stream.
    Work* end = batch.end;
    while (end != &last && !end->recorded) end = batch_from(*end->next, last).end;
    if (end == &last) break;
    Work& next = *end->next;
    if (!has_ended(*end, effort) || !retire(batch, *end, effort)) return;
    batch = batch_from(next, last);
  }
  if (has_ended(last, effort)) retire(batch, last, effort);
}

bool Stream::has_ended(const Work& work, Effort effort) noexcept {
  if (!process_running()) return false;
  if (const cudaError_t error = ensure_context(device_); error != cudaSuccess) return has_failed(error);
  const RelaxedCapture relaxed;
  const cudaError_t answer = !work.recorded            ? cudaStreamQuery(handle_)
                             : effort == Effort::block ? cudaEventSynchronize(work.event.get())
                                                       : cudaEventQuery(work.event.get());
  if (answer != cudaSuccess && answer != cudaErrorNotReady) return has_failed(answer);
  erring_ = false;
  return answer == cudaSuccess;
}

[[gnu::noinline]] bool Stream::has_failed(cudaError_t answer) noexcept {
  const std::exception_ptr error = caught([answer] { check(answer, "work on the device failed"); });
  if (!process_running()) return false;
  // A passing error says nothing about the work, so ask again. One that never passes is as bad as a fault.
  if (!is_fatal(answer)) {
    constexpr std::chrono::seconds patience{2};
    const Deadline now = std::chrono::steady_clock::now();
    if (!std::exchange(erring_, true)) erring_since_ = now;
    if (now - erring_since_ < patience) return false;
    health_.lose_track();
  }
  health_.fail(error);
  return true;
}

bool Stream::retire(Batch batch, Work& last, Effort effort) noexcept {
  if (!lock_to_reap(effort)) return false;
  const std::uint64_t position = last.position;
  if (&last == tail_) tail_ = nullptr;
  head_ = tail_ != nullptr ? last.next : nullptr;
  passed_.store(position, std::memory_order_release);
  mutex_.unlock();
  const std::exception_ptr fault = health_.fault();
  const Retiring retiring;
  while (true) {
    Work* const next = batch.end != &last ? batch.end->next : nullptr;
    batch.end->holds.release_all();
    batch.end->finish(fault, batch.count);
    if (next == nullptr) break;
    batch = batch_from(*next, last);
  }
  retired_.store(position, std::memory_order_release);
  return true;
}

bool Stream::unlist_if_quiet(std::uint64_t position) noexcept {
  // Its holder may be in a CUDA call, and the watcher waits for nobody.
  const std::unique_lock lock{mutex_, std::try_to_lock};
  if (!lock || head_ != nullptr || submitted() != position) return false;
  listed_ = false;
  return true;
}

}  // namespace detail
}  // namespace sluice
