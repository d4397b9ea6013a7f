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
  const bool lost = error && !pool_.health().notice(error);  // After a fault nothing runs any more.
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
  bool retired = false;
  if (lock_to_reap(effort)) {
    Work* const first = head_;
    Work* const last = tail_;
    mutex_.unlock();
    Work* const ended = first != nullptr && process_running() ? find_ended(*first, *last, effort) : nullptr;
    retired = ended != nullptr && lock_to_reap(effort);
    if (retired) retire_and_unlock(*first, *ended);
  }
  reaping_.store(false, std::memory_order_release);
  return retired;
}

// The lock's holder may be stuck in a CUDA call, and the thread that polls has other streams to see to.
bool Stream::lock_to_reap(Effort effort) noexcept {
  if (effort == Effort::poll) return mutex_.try_lock();
  mutex_.lock();
  return true;
}

// A failed scope's work has no event: it has ended when a later event has, or the whole stream.
Work* Stream::find_ended(Work& first, Work& last, Effort effort) noexcept {
  if (const cudaError_t error = ensure_context(device_); error != cudaSuccess) {
    return has_ended(error) ? &last : nullptr;
  }
  const RelaxedCapture relaxed;
  if (has_ended(last.recorded ? cudaEventQuery(last.event.get()) : cudaStreamQuery(handle_))) return &last;
  return effort != Effort::glance ? search(first, last, effort) : nullptr;
}

[[gnu::noinline]] Work* Stream::search(Work& first, Work& last, Effort effort) noexcept {
  Work* ended = nullptr;
  for (Work* work = &first; process_running(); work = work->next) {
    if (work->recorded && (work == &last || !work->silent())) {
      if (effort == Effort::block) return has_ended(cudaEventSynchronize(work->event.get())) ? work : nullptr;
      if (work == &last || !has_ended(cudaEventQuery(work->event.get()))) break;
      ended = work;
    }
    if (work == &last) break;
  }
  return ended;
}

bool Stream::has_ended(cudaError_t answer) noexcept {
  if (answer == cudaSuccess || answer == cudaErrorNotReady) {
    erring_ = false;
    return answer == cudaSuccess;
  }
  return has_failed(answer);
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
    pool_.health().lose_track();
  }
  pool_.health().fail(error);
  return true;
}

void Stream::retire_and_unlock(Work& first, Work& last) noexcept {
  const std::uint64_t position = last.position;
  if (&last == tail_) tail_ = nullptr;
  head_ = tail_ != nullptr ? last.next : nullptr;
  last.next = nullptr;
  passed_.store(position, std::memory_order_release);
  mutex_.unlock();
  const std::exception_ptr fault = pool_.health().fault();
  const Retiring retiring;
  for (Work* work = &first; work != nullptr;) {
    std::size_t count = 1;
    for (; work != &last && work->silent(); work = work->next) ++count;
    Work* const next = work->next;
    work->holds.release_all();
    work->finish(fault, count);
    work = next;
  }
  retired_.store(position, std::memory_order_release);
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
