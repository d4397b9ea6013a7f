#include "runtime/enqueued_scope.hpp"

#include <utility>

#include <sluice/runtime/runtime_link.hpp>

namespace sluice::detail {

void ScopeCell::copy_name(std::string_view text) {
  if (text.size() > short_name_.size()) long_name_ = std::make_unique<char[]>(text.size());
  char* const room = long_name_ ? long_name_.get() : short_name_.data();
  name = {room, text.copy(room, text.size())};
}

void ScopeCell::finish(const std::exception_ptr& fault, std::size_t /*count*/) noexcept {
  event.reset();
  if (failed_) {
    destroy_value();
    return release();
  }
  // The value is let go of first, so that whoever sees the outcome and drops the future frees it.
  follow();
  release();
  if (fault) {
    fail_by_name(fault);
  } else {
    succeed();
  }
  unfollow();
}

void EnqueuedScope::fail(std::exception_ptr error) noexcept {
  Failure failure = scope_.blame(std::move(error));
  cell_.mark_failed();
  scope_.abort();
  hand_over();
  cell_.fail(std::move(failure));
}

void EnqueuedScope::abandon() noexcept {
  // While an exception is on its way to somebody, the error handler need not hear of this as well.
  const bool unwinding = std::uncaught_exceptions() > 0 || std::current_exception();
  fail(caught([&] {
    raise(unwinding ? ErrorKind::cancelled : ErrorKind::invalid_use,
          "the scope '{}' was left without a commit", scope_.name());
  }));
}

namespace {

[[gnu::always_inline]] inline FutureBase run(Core& core, const ScopeOptions& options, const ValueType& type,
                                             ScopeBody body, void* function) {
  // A forked child may not take the cache's lock.
  Ref<ScopeCell> cell = Cell::make<ScopeCell>(type, process_running() ? &core.cells() : nullptr);
  cell->set_name(options.name, "enqueue");
  try {
    EnqueuedScope open{core, options, *cell};
    try {
      open.place(options);
      Context context{open.scope()};
      body(function, context, cell->value());
      open.commit();
    } catch (...) {
      open.fail(std::current_exception());
    }
  } catch (...) {
    cell->fail_by_name(std::current_exception());
  }
  return FutureBase{std::move(cell)};
}

}  // namespace

FutureBase run_scope(Core& core, const ScopeOptions* options, const ValueType& type, ScopeBody body,
                     void* function) {
  // Written out twice, so that the compiler folds the defaults away.
  static constexpr ScopeOptions defaults;
  return options != nullptr ? run(core, *options, type, body, function)
                            : run(core, defaults, type, body, function);
}

}  // namespace sluice::detail
