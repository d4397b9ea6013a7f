#include "device/stream.hpp"

#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/this_thread.hpp"
#include "device/driver.hpp"
#include "device/stream_pool.hpp"
#include "device/watcher.hpp"

namespace sluice {

StreamLease::StreamLease(detail::Stream& stream) noexcept : stream_{&stream} { stream.retain(); }

StreamLease::~StreamLease() {
  if (stream_ == nullptr) return;
  stream_->claim.close();
  stream_->release();
}

cudaStream_t StreamLease::get() const {
  if (stream_ == nullptr) detail::raise(ErrorKind::invalid_use, "this stream lease is empty");
  return stream_->handle();
}

namespace detail {

Stream::Stream(StreamPool& pool, unsigned index, bool foreign) noexcept
    : pool_{pool}, device_{pool.device()}, index_{index}, foreign_{foreign} {}

void Stream::bind(cudaStream_t handle, Priority priority) noexcept {
  static std::atomic<std::uint64_t> last_id{0};
  handle_ = handle;
  priority_.store(priority, std::memory_order_relaxed);
  id_ = ++last_id;
}

inline Mark Stream::append(Work& work, bool recorded, std::unique_lock<std::mutex>& lock) noexcept {
  const Mark mark{this, submitted_.load(std::memory_order_relaxed) + 1, work.event.get(), recorded};
  work.mark = mark;
  work.next = nullptr;
  (tail_ != nullptr ? tail_->next : head_) = &work;
  tail_ = &work;
  submitted_.store(mark.position, std::memory_order_release);
  last_used.store(pool_.clock(), std::memory_order_relaxed);
  const bool was_listed = std::exchange(listed_, true);
  lock.unlock();
  if (!was_listed) pool_.watcher().list(*this);
  return mark;
}

Mark Stream::submit(Work& work) {
  // Recorded under the lock, so that the queue's order is the device's even when scopes share the stream.
  std::unique_lock lock{mutex_};
  check(cudaEventRecord(work.event.get(), handle_), "cudaEventRecord");
  return append(work, true, lock);
}

Mark Stream::submit_failed(Work& work) noexcept {
  if (!process_running()) {
    work.holds.abandon();
    return {};
  }
  if (foreign_) return fence_foreign(work);
  std::unique_lock lock{mutex_};
  return append(work, false, lock);
}

// The owner may destroy a foreign stream as soon as the scope ends, so it cannot be asked later.
Mark Stream::fence_foreign(Work& work) noexcept {
  Mark mark;
  bool capturing = false;
  const auto fence = [&] {
    capturing = is_capturing(handle_);
    if (!capturing) mark = submit(work);
  };
  const auto drain = [&] { check(cudaStreamSynchronize(handle_), "cudaStreamSynchronize"); };
  const bool lost = caught(fence) && caught(fence) && caught(drain);
  if (lost || capturing) work.holds.abandon();
  return mark;
}

void Stream::make_wait(cudaStream_t waiter, const Mark& mark) {
  if (passed() >= mark.position) return;
  // The lock keeps the work queued, and so its event from being recorded again for someone else.
  const std::scoped_lock lock{mutex_};
  if (passed() >= mark.position) return;
  if (!mark.recorded) check(cudaEventRecord(mark.event, handle_), "cudaEventRecord");
  check(cudaStreamWaitEvent(waiter, mark.event, 0), "cudaStreamWaitEvent");
}

Mark Stream::last_holder(const Counted& object) {
  const std::scoped_lock lock{mutex_};
  Mark last;
  for (const Work* work = head_; work != nullptr; work = work->next) {
    if (work->holds.contains(object)) last = work->mark;
  }
  return last;
}

void Stream::hold_until_drained(Counted& object) {
  const std::scoped_lock lock{mutex_};
  if (tail_ != nullptr) tail_->holds.hold(object);
}

bool Stream::reap(Effort effort) noexcept {
  if (idle() || reaping_.exchange(true, std::memory_order_acquire)) return false;
  std::unique_lock lock{mutex_};
  Work* const first = head_;
  Work* const last = tail_;
  lock.unlock();
  Work* const ended = first != nullptr && process_running() ? find_ended(*first, *last, effort) : nullptr;
  if (ended != nullptr) retire(*first, *ended);
  reaping_.store(false, std::memory_order_release);
  return ended != nullptr;
}

// A failed scope's work has no event: it has ended when a later event has, or the whole stream.
Work* Stream::find_ended(Work& first, Work& last, Effort effort) noexcept {
  if (const cudaError_t error = ensure_context(device_); error != cudaSuccess) {
    return has_ended(error) ? &last : nullptr;
  }
  const RelaxedCapture relaxed;
  if (has_ended(last.mark.recorded ? cudaEventQuery(last.mark.event) : cudaStreamQuery(handle_)))
    return &last;
  if (effort == Effort::glance) return nullptr;
  Work* ended = nullptr;
  for (Work* work = &first; process_running(); work = work->next) {
    if (work->mark.recorded) {
      if (effort == Effort::block) return has_ended(cudaEventSynchronize(work->mark.event)) ? work : nullptr;
      if (work == &last || !has_ended(cudaEventQuery(work->mark.event))) break;
      ended = work;
    }
    if (work == &last) break;
  }
  return ended;
}

bool Stream::has_ended(cudaError_t answer) noexcept {
  if (answer == cudaSuccess || answer == cudaErrorNotReady) {
    errors_in_a_row_ = 0;
    return answer == cudaSuccess;
  }
  const std::exception_ptr error = caught([answer] { check(answer, "work on the device failed"); });
  if (!process_running()) return false;
  // A passing error says nothing about the work, so ask again. One that never passes is as bad as a fault.
  constexpr int patience = 16;
  if (!is_fatal(answer) && ++errors_in_a_row_ < patience) return false;
  pool_.health().fail(error);
  return true;
}

void Stream::retire(Work& first, Work& last) noexcept {
  const std::uint64_t position = last.mark.position;
  {
    const std::scoped_lock lock{mutex_};
    head_ = std::exchange(last.next, nullptr);
    if (head_ == nullptr) tail_ = nullptr;
    passed_.store(position, std::memory_order_release);
  }
  const std::exception_ptr fault = pool_.health().fault();
  const Retiring retiring;
  for (Work* work = &first; work != nullptr;) {
    Work* const next = work->next;
    work->holds.release_all();
    work->finish(fault);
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
