#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <sluice/runtime/runtime.hpp>

namespace sluice {
namespace detail {

class EnqueuedScope;

/// A base, so that the scope is made before the Context that refers to it.
class SLUICE_API ScopeOwner {
 public:
  ScopeOwner(const ScopeOwner&) = delete;
  ScopeOwner& operator=(const ScopeOwner&) = delete;

 protected:
  ScopeOwner(const Runtime& runtime, const ScopeOptions& options);
  ~ScopeOwner();

  [[nodiscard]] Scope& owned_scope() const noexcept;
  [[nodiscard]] const Status& owned_status() const noexcept { return status_; }
  FutureBase commit_value(const ProductType& type, void* value);

 private:
  RuntimeLink runtime_;
  Status status_;
  FutureBase future_;
  std::unique_ptr<EnqueuedScope> scope_;
};

}  // namespace detail

/// A Context for code that cannot be a lambda. Leaving its block without `commit` counts as a failure.
/// Nothing is then published, but the memory that its queued work uses is still protected. It must stay on
/// its thread, and the scopes of one thread must end in the reverse of the order in which they began.
class ScopedContext : private detail::ScopeOwner, public Context {
 public:
  /// Throws if the runtime is closed or has faulted, or the options are refused.
  [[nodiscard]] explicit ScopedContext(Runtime& runtime, const ScopeOptions& options = {})
      : ScopeOwner{runtime, options}, Context{detail::passkey, owned_scope()} {}

  /// Pending at least until the scope ends.
  [[nodiscard]] Status status() const { return owned_status(); }

  /// Ends the scope and publishes `value`, which is moved from. An error goes into the future, as with
  /// Runtime::enqueue. Never blocks. Throws on another thread, or while a scope inside it is open; so does
  /// any use of the context afterwards.
  template <class T>
  [[nodiscard]] Future<T> commit(T value) {
    return Future<T>{detail::passkey, commit_value(detail::movable_product_type<T>, std::addressof(value))};
  }
  Future<void> commit() {
    return Future<void>{detail::passkey, commit_value(detail::product_type<void>, nullptr)};
  }
};

}  // namespace sluice
