#include "observe/synchronizer.hpp"

#include <sluice/device/device_guard.hpp>

#include "core/this_thread.hpp"
#include "device/cuda_section.hpp"
#include "device/stream_pool.hpp"
#include "device/watcher.hpp"

namespace sluice::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds patience{5};

// Gives a fatal error, or else cudaSuccess: no other is the scope's concern.
cudaError_t wait_for_device(const Stream& stream) noexcept {
  const std::exception_ptr error = caught([&] {
    const DeviceGuard guard{stream.device()};
    if (stream.foreign() && is_capturing(stream.handle())) return;
    check(cudaStreamSynchronize(stream.handle()), "cudaStreamSynchronize");
  });
  if (is_device_fault(error)) return as_error(error)->cuda_error();
  if (error) report(error);
  return cudaSuccess;
}

}  // namespace

// False if it gave up, since the owner may be waiting for this very thread.
bool Synchronizer::wait_for_turn(std::unique_lock<std::mutex>& lock) {
  while (!open_.empty() && owner_ != std::this_thread::get_id() && !fault_) {
    if (finishing_ > 0) last_progress_ = Clock::now();
    const Clock::time_point deadline = last_progress_ + patience;
    if (Clock::now() >= deadline) return false;
    changed_.wait_until(lock, deadline);
  }
  return true;
}

void Synchronizer::enter(const Turn& turn) {
  const DeferredReports reports;
  std::unique_lock lock{mutex_};
  if (!wait_for_turn(lock)) {
    report(caught([&] {
      raise(ErrorKind::invalid_use,
            "'{}' has kept the device for {} s, so '{}' runs beside it and a fault may be blamed on either",
            open_.back()->name, patience.count(), turn.name);
    }));
    open_.clear();
  }
  if (fault_) return;
  const std::optional<Turn> outer = open_.empty() ? std::nullopt : std::optional{*open_.back()};
  open_.push_back(&turn);
  owner_ = std::this_thread::get_id();
  last_progress_ = Clock::now();
  lock.unlock();
  if (outer) finish(*outer);
}

void Synchronizer::finish(const Turn& turn) {
  std::unique_lock lock{mutex_};
  if (fault_) return;
  ++finishing_;
  lock.unlock();
  const cudaError_t error = wait_for_device(*turn.stream);
  lock.lock();
  --finishing_;
  last_progress_ = Clock::now();
  if (error == cudaSuccess || fault_) return;
  culprit_ = turn.name;
  const std::string frame = turn.frame ? fmt::format(", frame {}", *turn.frame) : "";
  fault_ = std::make_exception_ptr(
      DeviceFault{fmt::format("the device faulted in '{}'{}: {} ({})", turn.name, frame,
                              cudaGetErrorString(error), cudaGetErrorName(error)),
                  error});
  health_.fail(fault_);
  changed_.notify_all();
}

void Synchronizer::leave(const Turn& turn, Point end) noexcept {
  // Work that is left to the watcher would be failed by the next scope's fault, under its own name.
  if (end.stream != nullptr && !this_thread.retiring) {
    const CudaSection section;
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds{1};
    const auto unfinished = [&] { return !end.passed() || end.stream->work.has_work_up_to(end.position); };
    while (unfinished() && health_.usable() && Clock::now() < deadline) {
      end.stream->watcher().poll(*end.stream);
      std::this_thread::yield();
    }
  }
  const std::scoped_lock lock{mutex_};
  std::erase(open_, &turn);
  changed_.notify_all();
}

std::optional<Failure> Synchronizer::culprit() {
  std::unique_lock lock{mutex_};
  if (wait_for_turn(lock) && !fault_ && !open_.empty()) {
    // A scope nested in the one that has the turn met the fault before it could take a stream.
    const Turn outer = *open_.back();
    lock.unlock();
    finish(outer);
    lock.lock();
  }
  return fault_ ? std::optional{Failure{fault_, culprit_}} : std::nullopt;
}

}  // namespace sluice::detail
