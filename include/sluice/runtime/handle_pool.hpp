#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <sluice/runtime/detail/handle_rack.hpp>

namespace sluice {

/// The bounds apply to all devices together. When either is exceeded, the pool destroys the idle handles that
/// were used least recently.
struct HandlePoolOptions {
  /// Shown in the runtime's counters.
  std::string name = "handles";
  std::size_t max_idle_handles = 128;
  /// Bounds the sum of what the idle handles' `bytes()` report. A handle that alone exceeds it still works,
  /// but is not kept.
  std::size_t max_idle_bytes = std::size_t{1} << 30;
};

template <class Handle>
class HandlePool;

/// Sole use of a handle, which is set to its scope's stream. Use it only while that scope is open, on the
/// scope's thread. Dropping it never blocks; the handle goes to another stream only once the scope's work has
/// ended.
template <class Handle>
class HandleLease {
 public:
  Handle& operator*() const& noexcept { return *handle_; }
  Handle* operator->() const& noexcept { return handle_; }
  /// The handle of a temporary would outlive its lease.
  void operator*() const&& = delete;
  Handle* operator->() const&& = delete;

 private:
  friend class HandlePool<Handle>;

  HandleLease(detail::RackLease lease, Handle& handle) noexcept
      : lease_{std::move(lease)}, handle_{&handle} {}

  detail::RackLease lease_;
  Handle* handle_;
};

/// Lends the handles of another library, so that no two streams ever share one in flight. Any threads may
/// call at once. It may be destroyed before or after its runtime and its queued work, and that never blocks.
///
/// `Handle` is a class of yours that owns one handle, and any buffers that go with it. It needs
/// `void set_stream(cudaStream_t)`, and may have `std::size_t bytes() const` to report its device memory. It
/// is made and destroyed with its device current, on a thread that may block, and is never moved. It is not
/// destroyed while its work is queued, nor at all once the process is exiting.
template <class Handle>
class HandlePool {
 public:
  using Maker = std::function<Handle(Context&)>;

  /// The pool calls `make` whenever it needs a new handle, perhaps from several threads at once. The default
  /// function returns `Handle(ctx)`.
  explicit HandlePool(
      Runtime& runtime, const HandlePoolOptions& options = {},
      Maker make = [](Context& ctx) { return Handle(ctx); })
      : request_{std::move(make)},
        rack_{runtime, options.name, options.max_idle_handles, options.max_idle_bytes} {}

  /// A handle on the context's device: one that is idle or was last used on this same stream, or else a new
  /// one. Only making one blocks. What `make` or `set_stream` throws is passed on.
  [[nodiscard]] HandleLease<Handle> lease(Context& ctx) {
    detail::RackLease lease = rack_.lend(ctx, request_);
    Handle& handle = static_cast<Pooled&>(lease.handle()).handle;
    return {std::move(lease), handle};
  }

  /// Makes sure of `count` handles on each of the runtime's devices, as far as the bounds allow. Blocks.
  void warm_up(std::size_t count = 1) { rack_.warm_up(request_, count); }
  /// Destroys the idle handles. Blocks.
  void trim() { rack_.trim(); }
  /// `misses` counts the handles made. Runtime::pool_stats shows the same.
  [[nodiscard]] PoolStats stats() const { return rack_.stats(); }

 private:
  struct Pooled final : detail::PooledHandle {
    Pooled(const Maker& maker, Context& ctx) : handle(maker(ctx)) {}

    [[nodiscard]] std::size_t bytes() const override {
      if constexpr (requires { handle.bytes(); }) {
        return handle.bytes();
      } else {
        static_assert(
            !requires(Handle& changeable) { changeable.bytes(); }, "a handle's bytes() must be const");
        return 0;
      }
    }
    void bind(Context& ctx) override { handle.set_stream(ctx.stream()); }

    Handle handle;
  };

  struct Request final : detail::HandleRequest {
    explicit Request(Maker make) : maker{std::move(make)} {}

    [[nodiscard]] std::unique_ptr<detail::PooledHandle> make(Context& ctx) const override {
      return std::make_unique<Pooled>(maker, ctx);
    }

    Maker maker;
  };

  Request request_;
  detail::HandleRack rack_;
};

}  // namespace sluice
