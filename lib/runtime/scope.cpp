#include "runtime/scope.hpp"

#include <utility>

#include "runtime/observe/probe.hpp"

namespace sluice::detail {

void Scope::refuse_ended() const { raise(ErrorKind::invalid_use, "the scope '{}' has already ended", name_); }

void Scope::refuse(Cell& product) {
  if (product.state() != Status::State::failed) {
    raise(ErrorKind::invalid_use, "'{}' reads {} that is not resolved yet: wait for it, or use `then`", name_,
          product.name);
  }
  involve();
  failed_input_ = &product;
  std::rethrow_exception(product.failure().error);
}

void Scope::refuse_launch(cudaError_t error) const {
  throw_cuda_error(error, is_fatal(error) ? fmt::format("the device faulted at or before '{}'", name_)
                                          : fmt::format("a launch or other CUDA call in '{}' failed", name_));
}

void Scope::refuse_device(Stream& stream, cudaError_t error) {
  stream.claim.close();
  throw_cuda_error(error, "cudaSetDevice");
}

void Scope::settle(const StreamPool& pool) {
  check(cudaSetDevice(pool.device()), "cudaSetDevice");
  settled(pool.device());
}

void Scope::settle_default_device() {
  require_open();
  const int device = placement_.device != Origin::no_device ? placement_.device : placement_.default_device;
  settle(devices_.streams(device != Origin::no_device ? device : devices_.first()));
}

void Scope::follow(int device, std::string_view what) {
  if (device_ == Origin::no_device) {
    require_open();
    if (placement_.device == Origin::no_device) return settle(devices_.streams(device));
    settle_default_device();
  }
  if (device != device_) {
    raise(ErrorKind::wrong_device,
          "'{}' runs on device {}, but '{}' is on device {}: copy it over with ctx.fetch", name_, device_,
          what, device);
  }
}

void Scope::resume_on(Stream& stream) {
  involve();
  resumed_ = &stream;
  settle(stream.pool());
}

void Scope::run_on(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
    raise(ErrorKind::invalid_argument,
          "'{}' was given a default stream: create one with cudaStreamNonBlocking", name_);
  }
  check(ensure_context(devices_.first()), "cudaSetDevice");
  if (is_capturing(handle)) {
    raise(ErrorKind::invalid_argument,
          "the stream given to '{}' is under graph capture, so its work would not run", name_);
  }
  int device = 0;
  check(cudaStreamGetDevice(handle, &device), "cudaStreamGetDevice");
  if (placement_.device != Origin::no_device && placement_.device != device) {
    raise(ErrorKind::wrong_device, "'{}' asks for device {}, but its stream is on device {}", name_,
          placement_.device, device);
  }
  StreamPool& pool = devices_.streams(device);
  settle(pool);
  involve();
  fixed_ = true;
  take(pool.acquire(handle));
}

Stream* Scope::share_stream() noexcept {
  if (stream_ != nullptr) stream_->claim.share();
  return stream_;
}

void Scope::take(Stream& stream) {
  try {
    if (placement_.after != nullptr) stream.wait_for(*placement_.after);
    for (const Mark* mark : deferred_) stream.wait_for(*mark);
  } catch (...) {
    stream.claim.close();
    throw;
  }
  begin_on(stream);
  if (probe_ != nullptr) probe_->took(stream, work_.holds);
}

void Scope::take_pooled_stream() {
  const int here = device();
  Stream* own = resumed_;
  if (placement_.fixed != nullptr) {
    involve();
    fixed_ = true;
    own = Stream::of((*placement_.fixed)[static_cast<std::size_t>(here)]);
  }
  if (own != nullptr) {
    own->claim.share();
    return take(*own);
  }
  // The stream that it had last time is likely free again, and warm in this thread's cache.
  take(devices_.streams(here).acquire(placement_.priority.value_or(Priority::normal), origin_.mark.stream));
}

bool Scope::may_inherit(const Stream& stream) const noexcept {
  return stream_ == nullptr && placement_.inherit && resumed_ == nullptr && devices_.owns(stream) &&
         placement_.priority.value_or(stream.priority()) == stream.priority();
}

[[gnu::flatten]] void Scope::read(const Origin& origin, Access access, std::string_view from) {
  if (probe_ != nullptr) [[unlikely]] {
    return read_observed(origin, access, from);
  }
  Stream* const made_on = origin.mark.stream;
  if (access != Access::remote && origin.device != Origin::no_device && origin.device != device_) {
    follow(origin.device, from);
  }
  if (made_on == nullptr) return;
  if (access == Access::remote && stream_ == nullptr) {
    involve();
    deferred_.reserve_one();
    deferred_.push(origin.mark);
  } else if (may_inherit(*made_on) && made_on->claim.inherit(origin.mark.position)) {
    take(*made_on);
    made_on->count_heir();
  } else {
    stream().wait_for(origin.mark);
  }
}

void Scope::read_slowly(Cell& product, Access access) {
  read(product.origin(), access, product.name);
  if (const Stream* made_on = product.origin().mark.stream; made_on != nullptr && !devices_.owns(*made_on)) {
    product.read_by_another_runtime = true;
  }
  // Whoever sees this scope end would be surprised to find its input still pending.
  if (product.origin().mark.stream != stream_) product.ask();
}

void* Scope::take_value(Cell& product) {
  if (product.read_by_another_runtime) {
    raise(ErrorKind::invalid_use,
          "'{}' cannot take the product of '{}', which more than one runtime has used", name_, product.name);
  }
  product.take();
  // Listed only now, when no reader can come with a new stream.
  for (Stream* stream : devices_.all_streams()) wait_for(stream->last_holder(product));
  return product.value();
}

void Scope::commit_involved(bool reserve) {
  if (probe_ != nullptr) return commit_observed(reserve);
  // A scope ends after all that it read, even if it queued nothing.
  if (!deferred_.empty()) stream();
  if (stream_ != nullptr && fixed_ && is_capturing(stream_->handle())) {
    raise(ErrorKind::invalid_use, "'{}' left its stream under graph capture", name_);
  }
  record(reserve && !fixed_);
  forget_involvement();
}

void Scope::abort() noexcept {
  if (probe_ != nullptr) return abort_observed();
  if (const cudaError_t error = process_running() ? section_->take_error() : cudaSuccess; is_fatal(error)) {
    devices_.health().notice(caught([error] { check(error, "work on the device failed"); }));
  }
  origin_.mark = {};
  if (stream_ != nullptr) {
    origin_.mark = stream_->submit_failed(work_, fixed_);
    stream_->claim.close();
  }
  end();
  forget_involvement();
}

void Scope::forget_involvement() noexcept {
  involved_ = fixed_ = false;
  resumed_ = nullptr;
  failed_input_ = nullptr;
  deferred_.clear();
}

Failure Scope::blame(std::exception_ptr error) const noexcept {
  if (probe_ != nullptr) {
    if (std::optional<Failure> fault = probe_->culprit(error)) return *std::move(fault);
  }
  if (failed_input_ != nullptr && failed_input_->failure().error == error) {
    return {std::move(error), failed_input_->failure().producer};
  }
  // Every call fails after a fault, and it is the first error that says why.
  return {devices_.health().notice(error) ? devices_.health().fault() : std::move(error), name_};
}

}  // namespace sluice::detail
