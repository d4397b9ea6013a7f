#include <sluice/runtime/scoped_context.hpp>

#include "runtime/enqueued_scope.hpp"

namespace sluice::detail {

ScopeOwner::ScopeOwner(const Runtime& runtime, const ScopeOptions& options) : runtime_{runtime} {
  runtime_.require_usable();
  Ref<ScopeCell> cell = Cell::make<ScopeCell>(value_type<void>, &runtime_.core().cells());
  cell->set_name(options.name, "scope");
  status_ = Status{*cell};
  scope_ = std::make_unique<EnqueuedScope>(runtime_.core(), options, *cell);
  future_ = FutureBase{std::move(cell)};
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

FutureBase ScopeOwner::commit_value(const ValueType& type, void* value) {
  Scope& scope = scope_->scope();
  static_cast<void>(scope.holds());  // Refuses a second commit.
  if (!scope.innermost()) {
    raise(ErrorKind::invalid_use, "'{}' must commit on its own thread, after the scopes opened inside it",
          scope.name());
  }
  ScopeCell& cell = scope_->cell();
  std::exception_ptr error = caught([&] {
    if (value != nullptr) {
      cell.allocate_value(type);
      type.move(cell.value(), value);
    }
    scope_->commit();
  });
  if (error) scope_->fail(std::move(error));
  return std::move(future_);
}

}  // namespace sluice::detail
