#include "runtime/scope.hpp"

#include <utility>

#include "runtime/observe/probe.hpp"

namespace sluice::detail {

void Scope::refuse_ended() const {
  raise(ErrorKind::invalid_use, "the scope '{}' has already ended", name());
}

Account& Scope::account() {
  if (placement_.account != nullptr) return *placement_.account;
  if (account_ == nullptr) account_ = &core_.services().ledger.open_bounded(name());
  return *account_;
}

void Scope::settle(int device) {
  require_open();
  pool_ = &core_.devices().streams(device);
  check(cudaSetDevice(device), "cudaSetDevice");
  device_ = device;
}

void Scope::settle_default_device() {
  const int device = placement_.device != Origin::no_device ? placement_.device : placement_.default_device;
  settle(device != Origin::no_device ? device : core_.devices().first());
}

void Scope::follow(int device, std::string_view what) {
  if (device_ == Origin::no_device) {
    if (placement_.device == Origin::no_device) return settle(device);
    settle_default_device();
  }
  if (device != device_) {
    raise(ErrorKind::wrong_device,
          "'{}' runs on device {}, but '{}' is on device {}: copy it over with ctx.fetch", name(), device_,
          what, device);
  }
}

void Scope::run_on(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
    raise(ErrorKind::invalid_argument,
          "'{}' was given a default stream: create one with cudaStreamNonBlocking", name());
  }
  static_cast<void>(core_.devices().first());
  if (is_capturing(handle)) {
    raise(ErrorKind::invalid_argument,
          "the stream given to '{}' is under graph capture, so its work would not run", name());
  }
  int device = 0;
  check(cudaStreamGetDevice(handle, &device), "cudaStreamGetDevice");
  if (placement_.device != Origin::no_device && placement_.device != device) {
    raise(ErrorKind::wrong_device, "'{}' asks for device {}, but its stream is on device {}", name(),
          placement_.device, device);
  }
  settle(device);
  take(pool_->acquire(handle), true);
}

Stream* Scope::share_stream() noexcept {
  if (stream_ != nullptr) stream_->claim.share();
  return stream_;
}

// The stream is open. It becomes the scope's only once the work on it is sure to be tracked and ordered, so
// that user code which catches the error cannot queue on it.
inline void Scope::take(Stream& stream, bool fixed) {
  try {
    if (!work_.event.is_from(pool_->events())) work_.event = pool_->events().acquire();
    if (placement_.after != nullptr) stream.wait_for(*placement_.after);
  } catch (...) {
    stream.claim.close();
    throw;
  }
  stream_ = &stream;
  fixed_ = fixed;
  if (probe_ != nullptr) [[unlikely]] {
    probe_->took(stream, work_.holds);
  }
}

void Scope::take_pooled_stream() {
  require_open();
  const auto index = static_cast<std::size_t>(device());
  const bool fixed = placement_.fixed != nullptr;
  if (Stream* const own = reserved_ != nullptr ? reserved_
                          : fixed              ? Stream::of((*placement_.fixed)[index])
                                               : nullptr) {
    own->claim.share();
    return take(*own, fixed);
  }
  // The stream that this work had last time is likely free again, and warm in this thread's cache.
  take(pool_->acquire(placement_.priority.value_or(Priority::normal), work_.mark.stream), false);
}

inline bool Scope::inherit(const Mark& mark) {
  Stream& stream = *mark.stream;
  if (!placement_.inherit || reserved_ != nullptr || &stream.pool() != pool_ ||
      (placement_.priority && *placement_.priority != stream.priority()) ||
      !stream.claim.inherit(mark.position)) {
    return false;
  }
  take(stream, false);
  stream.inherited.fetch_add(1, std::memory_order_relaxed);
  return true;
}

void Scope::read(const Origin& origin, Access access, std::string_view from) {
  if (probe_ != nullptr) [[unlikely]] {
    return read_observed(origin, access, from);
  }
  if (access == Access::remote) return wait_for(origin.mark);
  if (origin.device == Origin::no_device) return;
  if (origin.device != device_) follow(origin.device, from);
  if (origin.mark.stream == nullptr || (stream_ == nullptr && inherit(origin.mark))) return;
  stream().wait_for(origin.mark);
}

void* Scope::read(Cell& product, Access access) {
  holds().hold(product);
  if (product.state() == Status::State::failed) {
    product.follow();
    if (failed_input_ != nullptr) failed_input_->unfollow();
    failed_input_ = &product;
    std::rethrow_exception(product.failure().error);
  }
  if (!product.published()) {
    raise(ErrorKind::invalid_use, "'{}' reads {} that is not resolved yet: wait for it, or use `then`",
          name(), product.name);
  }
  read(product.origin(), access, product.name);
  if (access != Access::in_place) {
    reading_.reserve_one();
    product.begin_read();
    product.follow();
    reading_.push(product);
    return product.value();
  }
  const std::vector<Stream*> streams = core_.devices().all_streams();
  product.take();
  for (Stream* stream : streams) wait_for(stream->last_holder(product));
  return product.value();
}

Origin Scope::commit(bool reserve) {
  if (probe_ != nullptr) [[unlikely]] {
    return commit_observed(reserve);
  }
  if (const cudaError_t error = section_.take_error(); error != cudaSuccess) [[unlikely]] {
    check(error, is_fatal(error) ? fmt::format("the device faulted at or before '{}'", name())
                                 : fmt::format("a launch or other CUDA call in '{}' failed", name()));
  }
  core_.health().require_usable();
  Origin origin{{}, device_};
  if (stream_ != nullptr) {
    if (stream_->foreign() && is_capturing(stream_->handle())) {
      raise(ErrorKind::invalid_use, "'{}' left its stream under graph capture", name());
    }
    origin.mark = stream_->submit(work_);
    if (reserve && !fixed_) {
      stream_->claim.close_and_reserve(origin.mark.position);
    } else {
      stream_->claim.close();
    }
  }
  end();
  return origin;
}

Origin Scope::abort() noexcept {
  if (probe_ != nullptr) return abort_observed();
  if (const cudaError_t error = section_.take_error(); is_fatal(error)) {
    core_.health().notice(caught([error] { check(error, "work on the device failed"); }));
  }
  Origin origin{{}, device_};
  if (stream_ != nullptr) {
    origin.mark = stream_->submit_failed(work_);
    stream_->claim.close();
  }
  end();
  return origin;
}

Failure Scope::blame(std::exception_ptr error) const noexcept {
  if (probe_ != nullptr) {
    if (std::optional<Failure> fault = probe_->culprit(error)) return *std::move(fault);
  }
  core_.health().notice(error);
  if (failed_input_ != nullptr && failed_input_->failure().error == error) {
    return {std::move(error), failed_input_->failure().producer};
  }
  return {std::move(error), name()};
}

// Reads end only now that the work is on its stream, where a scope that takes the product will find it.
inline void Scope::end() noexcept {
  this_thread.open_scope = outer_;
  ended_ = true;
  stream_ = nullptr;
  device_ = Origin::no_device;
  while (!reading_.empty()) {
    Cell& product = reading_.pop();
    product.end_read();
    product.unfollow();
  }
  if (failed_input_ != nullptr) failed_input_->unfollow();
}

}  // namespace sluice::detail
