#include "runtime/enqueued_scope.hpp"

#include <utility>

#include <sluice/runtime/runtime_link.hpp>

namespace sluice::detail {

void ScopeFuture::set_name(std::string_view text, std::string_view otherwise) {
  name = otherwise;
  if (text.empty()) return;
  if (text.size() > short_name_.size()) long_name_ = std::make_unique<char[]>(text.size());
  char* const room = long_name_ ? long_name_.get() : short_name_.data();
  name = {room, text.copy(room, text.size())};
}

void ScopeFuture::begin_work(std::shared_ptr<DeviceSet> devices) noexcept {
  product.set_devices(std::move(devices));
  value_hold().retain();
  follow();
}

void ScopeFuture::hurry() noexcept {
  if (Stream* const stream = published ? product.origin().point.stream : nullptr)
    stream->watcher().hurry(*stream);
}

void ScopeFuture::finish() noexcept {
  if (failed_) value.destroy();
  // The value is let go of first, so that whoever sees the outcome and drops the future frees it.
  value_hold().release();
  if (!failed_) return await_inputs();
  forget_inputs();
  unfollow();
}

void ScopeFuture::inputs_resolved() noexcept {
  if (const std::exception_ptr fault = product.devices().health().fault()) {
    outcome.fail({fault, name});
  } else {
    outcome.succeed();
  }
  unfollow();
}

EnqueuedScope::EnqueuedScope(RuntimeState& state, const ScopeOptions& options, ScopeFuture& future)
    : future_{future},
      visit_{std::in_place, state},
      scope_{state,
             {future, future, future.name},
             {.device = options.device.value_or(Origin::no_device),
              .priority = options.priority,
              .inherit = options.inherit}} {
  future.begin_work(state.shared_devices());
  scope_.open(visit_->section, {.result = &future.product.origin()});
}

void EnqueuedScope::place(const ScopeOptions& options) {
  if (options.device) static_cast<void>(scope_.state().devices().streams(*options.device));
  if (options.stream) {
    scope_.start_on(*options.stream);
  } else {
    scope_.start();
  }
}

void EnqueuedScope::commit(const ProductType& type) {
  future_.value.mark_constructed();
  // Its future must resolve when this work ends, whatever is queued behind it.
  scope_.commit({.reserve = true, .record = true});
  future_.product.publish(scope_.origin(), type);
  leave();
}

void EnqueuedScope::fail(std::exception_ptr error) noexcept {
  Failure failure = scope_.blame(std::move(error));
  future_.mark_failed();
  future_.may_free_memory = future_.may_free_memory || future_.value.constructed();
  scope_.abort();
  leave();
  future_.outcome.fail(std::move(failure));
}

void EnqueuedScope::abandon() noexcept {
  // While an exception is on its way to somebody, the error handler need not hear of this as well.
  const bool unwinding = std::uncaught_exceptions() > 0 || std::current_exception();
  fail(caught([&] {
    raise(unwinding ? ErrorKind::cancelled : ErrorKind::invalid_use,
          "the scope '{}' was left without a commit", scope_.name());
  }));
}

void EnqueuedScope::leave() noexcept {
  if (scope_.origin().point.stream == nullptr) {
    future_.holds.release_all();
    future_.finish();
  }
  visit_.reset();
}

FutureBase run_scope(RuntimeState& state, const ScopeOptions& options, const ProductType& type,
                     ScopeBody body, void* function) {
  // A forked child may not take the cache's lock.
  Ref<ScopeFuture> future =
      FutureState::make<ScopeFuture>(type, process_running() ? &state.futures() : nullptr);
  future->set_name(options.name, "enqueue");
  try {
    EnqueuedScope open{state, options, *future};
    try {
      open.place(options);
      Context context{passkey, open.scope()};
      body(function, context, future->value.get());
      open.commit(type);
    } catch (...) {
      open.fail(std::current_exception());
    }
  } catch (...) {
    future->outcome.fail({std::current_exception(), future->name});
  }
  return FutureBase{Ref<FutureState>{std::move(future)}};
}

}  // namespace sluice::detail
