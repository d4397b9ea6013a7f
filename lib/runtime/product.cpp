#include "runtime/product.hpp"

#include "memory/give_up.hpp"

namespace sluice::detail {

Product& Product::of(FutureState& state) {
  FutureState::Attachment* attached = state.attachment;
  if (attached != nullptr) return static_cast<Product&>(*attached);
  auto product = std::make_unique<Product>(state);
  product->on_heap_ = true;
  if (state.attachment.compare_exchange_strong(attached, product.get())) return *product.release();
  return static_cast<Product&>(*attached);
}

void Product::publish(const Origin& origin, const ProductType& type) noexcept {
  origin_ = origin;
  type_ = &type;
  uses_.add(origin.point);
  state_.attachment = this;
  state_.published = true;
}

void Product::note_runtime(const std::shared_ptr<DeviceSet>& devices) noexcept {
  if (!devices_) devices_ = devices;
  if (devices_ != devices) used_by_several_runtimes_ = true;
}

void Product::begin_read(const std::shared_ptr<DeviceSet>& devices) {
  const std::scoped_lock lock{mutex_};
  state_.require_not_taken();
  note_runtime(devices);
  ++open_readers_;
}

void Product::begin_take(const std::shared_ptr<DeviceSet>& devices, std::string_view taker,
                         PointSet& earlier) {
  const std::scoped_lock lock{mutex_};
  state_.require_not_taken();
  if (used_by_several_runtimes_ || (devices_ && devices_ != devices)) {
    raise(ErrorKind::invalid_use,
          "'{}' cannot take the product of '{}', which more than one runtime has used", taker, state_.name);
  }
  if (open_readers_ > 0) {
    raise(ErrorKind::invalid_use, "cannot take the product of '{}' while an open scope is reading it",
          state_.name);
  }
  earlier.add(uses_);
  if (!earlier.complete()) throw std::bad_alloc{};
  note_runtime(devices);
  state_.taken = true;
  ++open_readers_;
}

void Product::end_read(Point end) noexcept {
  if (!process_running()) return;
  const std::scoped_lock lock{mutex_};
  --open_readers_;
  if (end.stream != nullptr && devices_->owns(*end.stream)) uses_.add(end);
}

// With no handle left there is no other caller, so it needs no lock.
void Product::handles_gone() noexcept {
  if (!devices_ || !process_running()) return;
  if (Stream* const stream = origin_.point.stream) stream->claim.give_up(origin_.point.position);
  if (state_.value_hold().references() == 1)
    return;  // No work holds the value, so it is about to be destroyed.
  const bool may_give_up = type_ != nullptr && !used_by_several_runtimes_;
  if (may_give_up) give_up_buffers(state_.value.get(), *type_, uses_, *devices_);
  kept_by_work_ = !may_give_up || !type_->passive;
  if (kept_by_work_) ++devices_->values_kept_by_work;
}

void Product::value_gone() noexcept {
  if (kept_by_work_) --devices_->values_kept_by_work;
  if (on_heap_) delete this;
}

}  // namespace sluice::detail
