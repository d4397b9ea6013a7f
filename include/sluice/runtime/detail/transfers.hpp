#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <sluice/device/device_guard.hpp>
#include <sluice/memory/detail/view.hpp>

namespace sluice {

class Context;

namespace detail {

/// The compiled half of a context's copies and fills, for elements of any type.
class SLUICE_API Transfers {
 public:
  explicit Transfers(Context& ctx) noexcept : ctx_{ctx} {}

  /// Context::use and Context::recycle.
  void use(const Storage& storage);
  void recycle(Storage&& storage);

  [[nodiscard]] Storage allocate(Space space, std::size_t count, std::size_t size);
  [[nodiscard]] Storage zeros(std::size_t count, std::size_t size);
  /// A pinned copy of host memory, made before this returns.
  [[nodiscard]] Storage stage(const void* values, std::size_t count, std::size_t size);
  /// Queues a packed copy to new memory.
  [[nodiscard]] Storage copy(const View& from, Space to);
  void copy(const View& from, const View& to);
  void fill(const View& to, const void* value);

 private:
  void read(const Storage& source);
  void queue(const View& from, const View& to);
  void queue_from_peer(const View& from, const View& to, bool contiguous);

  Context& ctx_;
};

/// Loads the kernel of strided copies and fills on the current device, which a first launch might wait for
/// other work to do.
[[nodiscard]] SLUICE_API cudaError_t load_copy_kernel() noexcept;

/// Keeps a scope's device current until the end of the block. The user's code, or a scope that is open inside
/// that one, may have moved the thread to another device.
class SLUICE_API OnScopeDevice {
 public:
  explicit OnScopeDevice(Context& ctx);

 private:
  std::optional<DeviceGuard> guard_;
};

/// Throws Error unless the range is pinned or registered host memory. CUDA is asked with `device` current.
void require_pinned(int device, const void* data, std::size_t bytes);

/// A call of `deleter` on `data`. The deleter is shared, so that a move-only one fits in a std::function.
template <class T, class Deleter>
std::function<void()> deletion(T* data, Deleter deleter) {
  return [data, shared = std::make_shared<Deleter>(std::move(deleter))] { (*shared)(data); };
}

}  // namespace detail
}  // namespace sluice
