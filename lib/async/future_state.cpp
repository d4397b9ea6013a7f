#include "async/future_state.hpp"

#include "core/raise.hpp"

namespace sluice::detail {

void FutureState::unreferenced() noexcept {
  if (Attachment* const attached = attachment) attached->handles_gone();
  value_hold_.release();
}

void FutureState::ValueHold::unreferenced() noexcept {
  state_.value.discard();
  if (Attachment* const attached = state_.attachment) attached->value_gone();
  state_.unfollow();
}

void FutureState::unfollow() noexcept {
  if (followers_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  StateCache* const cache = cache_;
  this->~FutureState();
  if (cache != nullptr) {
    cache->put(this);
  } else {
    ::operator delete(this);
  }
}

void FutureState::require_not_taken() const {
  if (!taken) return;
  raise(ErrorKind::invalid_use, "the product of '{}' was taken for in-place work, and cannot be read again",
        name);
}

}  // namespace sluice::detail
