#include "runtime/enqueued_scope.hpp"

#include <utility>

#include <sluice/runtime/runtime_link.hpp>

#include "runtime/observe/occasion.hpp"

namespace sluice::detail {

void ScopeCell::set_name(std::string_view text) {
  if (text.size() <= short_name_.size()) {
    name = {short_name_.data(), text.copy(short_name_.data(), text.size())};
  } else {
    name = long_name_ = text;
  }
}

void ScopeCell::finish(const std::exception_ptr& fault) noexcept {
  event = {};
  if (failed_) {
    destroy_value();
    return release();
  }
  // The value is let go of first, so that whoever sees the outcome and drops the future frees it.
  const Status keep{*this};
  release();
  if (fault) {
    fail({fault, name});
  } else {
    succeed();
  }
}

EnqueuedScope::EnqueuedScope(Core& core, const ScopeOptions& options, ScopeCell& cell)
    : cell_{cell},
      visit_{std::in_place, core},
      placement_{.name = cell_.name,
                 .device = options.device.value_or(Origin::no_device),
                 .priority = options.priority,
                 .inherit = options.inherit},
      scope_{core, visit_->section, cell_, placement_} {
  cell_.begin();
  if (core.observer() != nullptr) [[unlikely]] {
    scope_.observe({.result = &cell_.origin()});
  }
}

EnqueuedScope::~EnqueuedScope() {
  if (scope_.ended()) return;
  // While an exception is on its way to somebody, the error handler need not hear of this as well.
  const ErrorKind kind = std::uncaught_exceptions() > 0 ? ErrorKind::cancelled : ErrorKind::invalid_use;
  fail(caught([&] { raise(kind, "the scope '{}' was left without a commit", scope_.name()); }));
}

void EnqueuedScope::place(const ScopeOptions& options) {
  if (options.device) static_cast<void>(scope_.core().devices().streams(*options.device));
  if (options.stream) scope_.run_on(*options.stream);
}

void EnqueuedScope::commit() {
  cell_.value_constructed();
  const Origin origin = scope_.commit(true);
  cell_.publish(origin);
  hand_over(origin);
}

void EnqueuedScope::fail(std::exception_ptr error) noexcept {
  Failure failure = scope_.blame(std::move(error));
  cell_.mark_failed();
  hand_over(scope_.abort());
  cell_.fail(std::move(failure));
}

void EnqueuedScope::hand_over(const Origin& origin) noexcept {
  Stream* const stream = origin.mark.stream;
  if (stream != nullptr) {
    stream->pool().watcher().hurry(*stream);
  } else {
    cell_.holds.release_all();
    cell_.finish(nullptr);
  }
  visit_.reset();
}

FutureBase run_scope(Core& core, const ScopeOptions& options, const ValueType& type, ScopeBody body,
                     void* function) {
  Ref<ScopeCell> made = Cell::make<ScopeCell>(type);
  ScopeCell* const cell = made.get();
  FutureBase future{std::move(made)};
  cell->set_name(options.name);
  std::optional<EnqueuedScope> open;
  std::exception_ptr error = caught([&] {
    open.emplace(core, options, *cell);
    open->place(options);
    Context context{open->scope()};
    body(function, context, cell->value());
    open->commit();
  });
  if (!error) return future;
  if (open) {
    open->fail(std::move(error));
  } else {
    cell->fail({std::move(error), options.name});
  }
  return future;
}

}  // namespace sluice::detail
