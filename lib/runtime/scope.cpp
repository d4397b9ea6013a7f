// How a Scope begins and ends.
#include "runtime/scope.hpp"

#include <utility>

namespace sluice::detail {

void Scope::require_open() const {
  if (ended()) raise(ErrorKind::invalid_use, "the scope '{}' has already ended", name());
}

Account& Scope::account() {
  if (owner_.account == nullptr) owner_.account = &state_.ledger().open_bounded(name());
  return *owner_.account;
}

void Scope::open(CudaSection& section, const ScopeInfo& info) noexcept {
  section_ = &section;
  outer_ = std::exchange(this_thread.keeper, static_cast<Keeper*>(this));
  if (RuntimeHooks* const hooks = state_.hooks(); hooks != nullptr && process_running()) {
    needs_event_ = hooks->needs_events();
    or_report([&] { hooks_ = hooks->scope_opened(account(), name(), info); });
  }
}

void Scope::commit(Ending ending) {
  if (needs_stream_) stream();  // A scope ends after all that it read, even if it queued nothing.
  if (hooks_) hooks_->before_end(false);
  state_.health().require_usable();
  if (const cudaError_t error = section_->take_error(); error != cudaSuccess) {
    throw_cuda_error(error, is_fatal(error)
                                ? fmt::format("the device faulted at or before '{}'", name())
                                : fmt::format("a launch or other CUDA call in '{}' failed", name()));
  }
  if (stream_ == nullptr) return end({}, false, false);

  if (fixed_) {
    check(make_current(device_), "cudaSetDevice");  // The legacy stream's handle means the current device's.
    if (is_capturing(stream_->handle())) {
      raise(ErrorKind::invalid_use, "'{}' left its stream under graph capture", name());
    }
  }
  const Point point = stream_->append();
  needs_event_ = needs_event_ || ending.record || fixed_;
  if (needs_event_) stream_->events.cover(point.position);
  end(point, ending.reserve && !fixed_, false);
}

void Scope::abort() noexcept {
  if (hooks_) hooks_->before_end(true);
  if (const cudaError_t error = process_running() ? section_->take_error() : cudaSuccess; is_fatal(error)) {
    state_.health().notice(caught([error] { check(error, "work on the device failed"); }));
  }
  needs_event_ = true;  // It records none, so the watcher will ask the stream itself.
  Point point;
  if (stream_ != nullptr && process_running()) point = fixed_ ? end_on_fixed_stream() : stream_->append();
  if (stream_ != nullptr && point.stream == nullptr) {
    // The end of the work can never be known, so all that it used leaks.
    owner_.work.holds.abandon();
    blocks_.abandon();
    products_.clear();
  }
  end(point, false, true);
}

// The stream's owner may destroy or capture it as soon as the scope ends, so even a failed scope needs an
// event there. Returns no point if the end of the work cannot be known.
Point Scope::end_on_fixed_stream() noexcept {
  Point point;
  const auto record = [&] {
    check(make_current(device_), "cudaSetDevice");
    if (is_capturing(stream_->handle())) return;
    point = stream_->append();
    stream_->events.cover(point.position);
  };
  if (!caught(record) || !caught(record)) return point;
  point = stream_->append();
  const std::exception_ptr error =
      caught([&] { check(cudaStreamSynchronize(stream_->handle()), "cudaStreamSynchronize"); });
  if (error && !state_.health().notice(error)) return {};  // After a fault nothing runs any more.
  stream_->timeline.pass(point.position);
  return point;
}

void Scope::end(Point point, bool reserve, bool failed) noexcept {
  origin_ = {point, std::exchange(device_, Origin::no_device)};
  // If nothing was queued, a drop may have been meant for the scope around this one.
  this_thread.keeper = point.stream == nullptr ? outer_ : nullptr;
  if (process_running()) blocks_.release_all(point);
  while (!products_.empty()) {
    Product& product = *products_.pop();
    product.end_read(point);
    product.state().release();
  }
  this_thread.keeper = outer_;

  if (Stream* const stream = point.stream) {
    if (owner_.work.prepare_to_queue()) {
      stream->finish_after(point.position, owner_.work);
    } else {
      stream->work.skip(point.position);
    }
    if (needs_event_) {
      stream->watcher().follow(point);
    } else {
      stream->watcher().list(*stream);
    }
    stream->pool().touch(*stream);
  }
  if (stream_ != nullptr && process_running()) stream_->claim.close(reserve ? point.position : 0);
  if (own_user_) state_.memory().users().remove(*own_user_);
  if (hooks_) std::exchange(hooks_, nullptr)->after_end(origin_, failed);

  section_ = nullptr;
  stream_ = resumed_ = nullptr;
  fixed_ = needs_event_ = needs_stream_ = false;
  failed_input_ = nullptr;
  waits_.clear();
  own_user_.reset();
}

Failure Scope::blame(std::exception_ptr error) const noexcept {
  if (hooks_) {
    if (std::optional<Failure> fault = hooks_->culprit(error)) return *std::move(fault);
  }
  if (failed_input_ != nullptr && failed_input_->outcome.failure().error == error) {
    return {std::move(error), failed_input_->outcome.failure().producer};
  }
  // Every call fails after a fault, and it is the first error that says why.
  Health& health = state_.health();
  return {health.notice(error) ? health.fault() : std::move(error), name()};
}

}  // namespace sluice::detail
