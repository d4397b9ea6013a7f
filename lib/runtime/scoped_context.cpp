#include <sluice/runtime/scoped_context.hpp>

#include "runtime/enqueued_scope.hpp"

namespace sluice::detail {

ScopeOwner::ScopeOwner(const Runtime& runtime, const ScopeOptions& options) : runtime_{runtime} {
  runtime_.require_usable();
  Ref<ScopeFuture> future =
      FutureState::make<ScopeFuture>(value_type<void>, &runtime_.state(passkey).futures());
  future->set_name(options.name, "scope");
  status_ = Status{passkey, *future};
  scope_ = std::make_unique<EnqueuedScope>(runtime_.state(passkey), options, *future);
  future_ = FutureBase{Ref<FutureState>{std::move(future)}};
  try {
    scope_->place(options);
  } catch (...) {
    scope_->abandon();
    throw;
  }
}

ScopeOwner::~ScopeOwner() {
  if (!scope_->scope().ended()) scope_->abandon();
}

Scope& ScopeOwner::owned_scope() const noexcept { return scope_->scope(); }

FutureBase ScopeOwner::commit_value(const ProductType& type, void* value) {
  Scope& scope = scope_->scope();
  scope.require_open();
  if (!scope.innermost()) {
    raise(ErrorKind::invalid_use, "'{}' must commit on its own thread, after the scopes opened inside it",
          scope.name());
  }
  StoredValue& stored = scope_->future().value;
  std::exception_ptr error = caught([&] {
    if (value != nullptr) {
      stored.allocate(type);
      type.move(stored.get(), value);
    }
    scope_->commit(type);
  });
  if (error) scope_->fail(std::move(error));
  return std::move(future_);
}

}  // namespace sluice::detail
