// How a Scope lends its Context to a Capture.
#include <utility>

#include "runtime/capture.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

void Scope::open_in(Capture& capture, CudaSection& section) noexcept {
  section_ = &section;
  outer_ = std::exchange(this_thread.keeper, static_cast<Keeper*>(this));
  capture_ = &capture;
}

void Scope::leave_capture() noexcept {
  this_thread.keeper = outer_;
  if (own_user_) state_.memory().users().remove(*own_user_);
  own_user_.reset();
  section_ = nullptr;
  capture_ = nullptr;
  device_ = Origin::no_device;
  needs_stream_ = false;
  failed_input_ = nullptr;
}

int Scope::final_device() { return needs_stream_ ? device() : device_; }

bool Scope::capturing_here() noexcept {
  const auto* const scope = static_cast<const Scope*>(this_thread.keeper);
  return scope != nullptr && scope->capture_ != nullptr;
}

void Scope::refuse_in_capture(std::string_view what) const {
  if (capture_ != nullptr) raise(ErrorKind::invalid_use, "'{}' cannot {} while it is recorded", name(), what);
}

// Each replay reads the product again, and is ordered after it then.
void* Scope::read_in_capture(FutureState& future, Access access) {
  if (access == Access::in_place) refuse_in_capture("take a product");
  if (!future.published || future.outcome.failed()) refuse(future);
  future.require_not_taken();
  const int made_on = Product::of(future).origin().device;
  if (access == Access::read && made_on != Origin::no_device) follow(made_on, future.name);
  capture_->read(future, access);
  return future.value.get();
}

}  // namespace sluice::detail
