#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <cuda_runtime_api.h>

#include <sluice/core/counted.hpp>
#include <sluice/core/export.hpp>
#include <sluice/jit/kernel_code.hpp>

namespace sluice {

class Context;
class KernelCache;

namespace jit {
struct Function;
}  // namespace jit

/// What stands between <<< and >>>, less the stream.
struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;  ///< Dynamic shared memory. More than 48 KiB needs no further step.
};

/// A loaded kernel, from KernelCache::get. It keeps its module loaded, also after the cache has let go of it.
/// Copies are cheap, dropping one never blocks, and several threads may launch one at once.
class SLUICE_API Kernel {
 public:
  /// An empty handle, on which all else throws Error.
  Kernel() = default;

  /// Queues the kernel on the context's stream, and keeps it loaded until that work has drained. Arguments
  /// are copied as bytes and never converted, so pass `buffer.data()`, and a float for a float.
  ///
  /// Throws Error, before anything is queued, if their number or sizes differ from the kernel's, if CUDA
  /// refuses the shape, or if the context's device needs other code than the kernel was compiled to.
  template <class... Args>
  void launch(Context& ctx, const LaunchShape& shape, const Args&... args) const {
    static_assert(((std::is_trivially_destructible_v<Args> && std::is_copy_constructible_v<Args>) && ...),
                  "a kernel's arguments are copied as bytes: pass a pointer such as buffer.data()");
    const std::array<const void*, sizeof...(Args)> values{std::addressof(args)...};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is what is meant.
    const std::array<std::size_t, sizeof...(Args)> sizes{sizeof(Args)...};
    launch_packed(ctx, shape, values, sizes);
  }

  /// `launch` for arguments known only at run time: the address and the size of each.
  void launch_packed(Context& ctx, const LaunchShape& shape, std::span<const void* const> values,
                     std::span<const std::size_t> sizes) const;

  /// Where the request that gave this handle found the code.
  [[nodiscard]] KernelOrigin origin() const noexcept { return origin_; }
  /// Why that request had to compile; empty if it did not. Lives as long as the handle, as does `code()`.
  [[nodiscard]] std::string_view reason() const;
  [[nodiscard]] const KernelCode& code() const;
  /// For queries such as occupancy, while a Kernel lives. A launch made through it keeps nothing loaded.
  [[nodiscard]] cudaKernel_t handle() const;

  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(module_); }

 private:
  friend class KernelCache;

  Kernel(Ref<Counted> module, const jit::Function* function, KernelOrigin origin) noexcept
      : module_{std::move(module)}, function_{function}, origin_{origin} {}

  Ref<Counted> module_;
  const jit::Function* function_ = nullptr;
  KernelOrigin origin_ = KernelOrigin::memory;
};

}  // namespace sluice
