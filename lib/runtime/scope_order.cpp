// How a Scope gets its device and its stream, and is ordered after what it reads.
#include "runtime/capture.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

void Scope::settle(int device) {
  require_open();
  static_cast<void>(state_.devices().streams(device));  // Refuses one that is not the runtime's.
  if (capture_ != nullptr && device != capture_->device()) {
    raise(ErrorKind::wrong_device, "'{}' runs on device {}, but is being recorded for device {}", name(),
          device, capture_->device());
  }
  check(make_current(device), "cudaSetDevice");
  device_ = device;
}

void Scope::start() {
  if (placement_.device != Origin::no_device) settle(placement_.device);
}

void Scope::resume_on(Stream& stream) {
  resumed_ = &stream;
  settle(stream.device());
}

void Scope::start_on(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamPerThread) {
    raise(ErrorKind::invalid_argument,
          "'{}' was given a default stream that is ambiguous: name cudaStreamLegacy, or create a stream with "
          "cudaStreamNonBlocking",
          name());
  }
  start();
  // The legacy stream is the current device's, so the scope's own device decides.
  const bool legacy = handle == cudaStreamLegacy;
  int on_device = legacy ? device() : state_.devices().first();
  check(ensure_context(on_device), "cudaSetDevice");
  if (is_capturing(handle)) {
    raise(ErrorKind::invalid_argument,
          "the stream given to '{}' is under graph capture, so its work would not run", name());
  }
  if (!legacy) check(cudaStreamGetDevice(handle, &on_device), "cudaStreamGetDevice");
  if (device_ != Origin::no_device && device_ != on_device) {
    raise(ErrorKind::wrong_device, "'{}' asks for device {}, but its stream is on device {}", name(), device_,
          on_device);
  }
  settle(on_device);
  fixed_ = true;
  take(state_.devices().streams(on_device).acquire(handle));
}

Stream* Scope::share_stream() noexcept {
  if (stream_ != nullptr) stream_->claim.share();
  return stream_;
}

int Scope::device() {
  if (device_ != Origin::no_device) return device_;
  require_open();
  settle(placement_.default_device != Origin::no_device ? placement_.default_device
                                                        : state_.devices().first());
  return device_;
}

void Scope::follow(int device, std::string_view what) {
  if (device_ == Origin::no_device) return settle(device);
  if (device != device_) {
    raise(ErrorKind::wrong_device,
          "'{}' runs on device {}, but '{}' is on device {}: copy it over with ctx.fetch", name(), device_,
          what, device);
  }
}

Stream& Scope::stream() {
  if (stream_ != nullptr) return *stream_;
  const int here = device();
  if (capture_ != nullptr) return capture_->stream();
  fixed_ = placement_.fixed != nullptr;
  if (Stream* const own =
          fixed_ ? Stream::of((*placement_.fixed)[static_cast<std::size_t>(here)]) : resumed_) {
    own->claim.share();
    take(*own);
  } else {
    // The stream that it had last time is likely to be free again.
    take(state_.devices().streams(here).acquire(placement_.priority.value_or(Priority::normal),
                                                origin_.point.stream));
  }
  return *stream_;
}

// The stream is open. It becomes the scope's only once it is in order, so that user code which catches an
// error cannot queue on it.
void Scope::take(Stream& stream) {
  try {
    if (placement_.after != nullptr) stream.wait_for(*placement_.after);
    for (const Point point : waits_) stream.wait_for(point);
  } catch (...) {
    stream.claim.close();
    throw;
  }
  stream_ = &stream;
  if (hooks_) hooks_->took_stream(stream, owner_.work.holds);
}

void Scope::wait_for(Point point) {
  if (!point.passed()) stream().wait_for(point);
}

void Scope::wait_on_any_stream(Point point) {
  if (stream_ != nullptr) return stream_->wait_for(point);
  waits_.add(point);
  if (!waits_.complete()) throw std::bad_alloc{};
}

void Scope::read(const Origin& origin, Access access, std::string_view from) {
  if (hooks_) hooks_->before_read(origin);
  const std::exception_ptr error = caught([&] { order_after(origin, access, from); });
  if (hooks_) hooks_->after_read(origin, from, owner_.work.holds);
  if (error) std::rethrow_exception(error);
}

void Scope::order_after(const Origin& origin, Access access, std::string_view from) {
  if (access == Access::unordered) return;
  if (access != Access::remote && origin.device != Origin::no_device) follow(origin.device, from);
  // A capture's products have no points, but the scope must settle on a device as if they had.
  if (capture_ != nullptr && origin.device != Origin::no_device) needs_stream_ = true;
  Stream* const made_on = origin.point.stream;
  if (made_on == nullptr) return;
  if (access == Access::remote) {
    needs_stream_ = true;
    return wait_on_any_stream(origin.point);
  }
  const bool may_inherit = stream_ == nullptr && placement_.inherit && resumed_ == nullptr &&
                           state_.devices().owns(*made_on) &&
                           placement_.priority.value_or(made_on->priority()) == made_on->priority();
  if (may_inherit && made_on->claim.inherit(origin.point.position)) return take(*made_on);
  stream().wait_for(origin.point);
}

void* Scope::read(FutureState& future, Access access) {
  require_open();
  if (capture_ != nullptr) return read_in_capture(future, access);
  owner_.work.holds.hold(future.value_hold());
  if (!future.published || future.outcome.failed()) refuse(future);
  Product& product = Product::of(future);
  read(product.origin(), access, future.name);
  owner_.inputs.add_input(future);
  memory_user().holds_products.store(true, std::memory_order_relaxed);

  products_.reserve(1);
  PointSet earlier;
  if (access == Access::in_place) {
    product.begin_take(state_.shared_devices(), name(), earlier);
  } else {
    product.begin_read(state_.shared_devices());
  }
  future.retain();
  products_.push(&product);
  for (const Point point : earlier) wait_for(point);
  return future.value.get();
}

void Scope::refuse(FutureState& future) {
  if (!future.outcome.failed()) {
    raise(ErrorKind::invalid_use, "'{}' reads {} that is not resolved yet: wait for it, or use `then`",
          name(), future.name);
  }
  failed_input_ = &future;
  std::rethrow_exception(future.outcome.failure().error);
}

}  // namespace sluice::detail
