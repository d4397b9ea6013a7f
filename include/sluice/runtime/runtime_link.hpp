#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

#include <sluice/core/passkey.hpp>
#include <sluice/core/resource.hpp>
#include <sluice/memory/parts.hpp>
#include <sluice/runtime/context.hpp>
#include <sluice/runtime/options.hpp>

namespace sluice {

class Runtime;

namespace detail {

class RuntimeState;

/// Runs a scope's function, and builds its result in `value`.
using ScopeBody = void (*)(void* function, Context& context, void* value);

SLUICE_API FutureBase run_scope(RuntimeState& state, const ScopeOptions& options, const ProductType& type,
                                ScopeBody body, void* function);

template <class F>
  requires(!std::is_invocable_v<F&, Context&>)
Future<void> enqueue(RuntimeState& /*state*/, const ScopeOptions& /*options*/, F& /*function*/) {
  static_assert(std::is_invocable_v<F&, Context&>,
                "enqueue takes a function of one context: write [&](sluice::Context& ctx) { ... }");
  return {};
}

template <class F>
auto enqueue(RuntimeState& state, const ScopeOptions& options, F& function) {
  using T = std::invoke_result_t<F&, Context&>;
  static_assert(!std::is_reference_v<T>, "a scope returns its product by value");
  const ScopeBody body = [](void* erased, Context& context, [[maybe_unused]] void* value) {
    F& typed = **static_cast<F**>(erased);
    if constexpr (std::is_void_v<T>) {
      typed(context);
    } else {
      ::new (value) T(typed(context));
    }
  };
  F* address = std::addressof(function);
  using Product = std::remove_cv_t<T>;
  return Future<Product>{passkey, run_scope(state, options, product_type<Product>, body, &address)};
}

}  // namespace detail

/// A reference to a runtime, for a pool, a cache or another extension to keep. It is copyable, and stays safe
/// to use after the Runtime is gone, when it behaves as a closed runtime does. Any threads may call at once.
class SLUICE_API RuntimeLink {
 public:
  explicit RuntimeLink(const Runtime& runtime) noexcept;

  /// Lets the runtime's counters, `trim`, reclaiming and `close` reach `resource` for as long as it lives.
  void attach(std::weak_ptr<Resource> resource) const;

  /// Runs `task` on a thread that may block. Use it for a free or an unload, which may synchronise. Once the
  /// runtime has closed, the task runs on the calling thread instead. Runtime::drain waits for deferred
  /// tasks.
  void defer(Task& task) const noexcept;

  /// Makes room for `bytes` on `device`. It waits for work that can give memory back, and trims every
  /// resource, so hold none of your locks.
  void reclaim(int device, std::size_t bytes) const;

  /// Throws if the runtime is closed or has faulted, or CUDA is off limits.
  void require_usable() const;
  /// Whether a device has faulted. Clean-up calls then fail, which is not worth a report.
  [[nodiscard]] bool faulted() const noexcept;

  /// As on Runtime.
  [[nodiscard]] const std::vector<int>& devices() const noexcept;
  [[nodiscard]] std::shared_ptr<Executor> executor() const noexcept;
  template <class F>
  auto enqueue(const ScopeOptions& options, F&& function) const {
    return detail::enqueue(*state_, options, function);
  }

  [[nodiscard]] detail::RuntimeState& state(detail::Passkey /*key*/) const noexcept { return *state_; }

 private:
  std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace sluice
