#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include <cuda_runtime_api.h>

#include <sluice/core/counted.hpp>
#include <sluice/core/export.hpp>
#include <sluice/jit/kernel_code.hpp>
#include <sluice/memory/buffer.hpp>
#include <sluice/runtime/context.hpp>

namespace sluice {

class KernelCache;

namespace jit {
struct Function;
}  // namespace jit

/// The values that go between <<< and >>> in a launch, without the stream.
struct LaunchShape {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;  ///< Dynamic shared memory. More than 48 KiB needs no further step.
};

/// What a launch may ask for besides its shape.
struct LaunchAttributes {
  /// All blocks are resident at once, so that the kernel may synchronise its whole grid.
  bool cooperative = false;
  /// The blocks in each cluster, which must divide the grid. It needs compute capability 9.0.
  std::optional<dim3> cluster{};
  /// If true, the kernel may start before the one ahead of it in the stream has ended. It must then wait for
  /// that one, with `griddepcontrol.wait`, before it touches any buffer. That includes a new buffer, whose
  /// memory may still be in use. A device older than compute capability 9.0 launches the kernel as usual.
  bool programmatic_dependency = false;
};

/// A loaded kernel, from KernelCache::get. It keeps its module loaded, also after the cache has let go of it.
/// Copies are cheap, dropping one never blocks, and several threads may launch one at once.
class SLUICE_API Kernel {
 public:
  /// Makes an empty handle. Using it throws Error.
  Kernel() = default;

  /// Queues the kernel on the context's stream, and keeps it loaded until that work has drained. Arguments
  /// are copied as bytes and never converted, so pass `buffer.data()`, and a float for a float.
  ///
  /// Throws Error, before anything is queued, if their number or sizes differ from the kernel's, if CUDA
  /// refuses the shape, or if the context's device needs other code than the kernel was compiled to.
  template <class... Args>
  void launch(Context& ctx, const LaunchShape& shape, const Args&... args) const {
    launch(ctx, shape, LaunchAttributes{}, args...);
  }

  /// The same with attributes, as in `launch(ctx, shape, {.cooperative = true}, data)`.
  template <class... Args>
  void launch(Context& ctx, const LaunchShape& shape, const LaunchAttributes& attributes,
              const Args&... args) const {
    static_assert(((std::is_trivially_destructible_v<Args> && std::is_copy_constructible_v<Args>) && ...),
                  "a kernel's arguments are copied as bytes: pass a pointer such as buffer.data()");
    const std::array<const void*, sizeof...(Args)> values{std::addressof(args)...};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the size of a pointer is what is meant.
    const std::array<std::size_t, sizeof...(Args)> sizes{sizeof(Args)...};
    launch_packed(ctx, shape, values, sizes, attributes);
  }

  /// `launch` for arguments known only at run time: the address and the size of each.
  void launch_packed(Context& ctx, const LaunchShape& shape, std::span<const void* const> values,
                     std::span<const std::size_t> sizes, const LaunchAttributes& attributes = {}) const;

  /// Queues a write to a `__constant__` or `__device__` variable of this kernel's source, on the context's
  /// stream and device. `value` is one object, a contiguous host range or a buffer. For a packed Array, pass
  /// its `flat()`. An object or a host range is copied before this returns. Throws Error if there is no such
  /// variable, or if its size differs from the value's.
  ///
  /// The variable keeps the value while the cache lives. Nothing orders this write against other streams'
  /// work.
  template <class Value>
    requires(!AnyArray<Value>)
  void set(Context& ctx, std::string_view variable, const Value& value) const {
    write(ctx, variable, value, std::nullopt);
  }

  /// As `set`, but it writes only part of an array variable, starting at index `first`. The values need not
  /// reach the variable's end.
  template <class Values>
    requires(!AnyArray<Values>)
  void set_from(Context& ctx, std::string_view variable, std::size_t first, const Values& values) const {
    write(ctx, variable, values, first);
  }

  /// Queues a copy of a variable to pinned memory, which the host may read once this scope's work has ended.
  /// Throws Error unless the variable has the size of `count` elements.
  template <class T>
  [[nodiscard]] HostBuffer<T> read(Context& ctx, std::string_view variable, std::size_t count = 1) const {
    const void* const address = locate(ctx, variable, {count, sizeof(T), std::nullopt});
    HostBuffer<T> values = ctx.allocate_host<T>(count);
    queue_copy(ctx, values.data(), address, count * sizeof(T));
    return values;
  }

  /// Where the request that gave this handle found the code.
  [[nodiscard]] KernelOrigin origin() const noexcept { return origin_; }
  /// Why the request had to compile, or an empty string if it did not. Both this view and the result of
  /// `code()` are valid as long as the handle lives.
  [[nodiscard]] std::string_view reason() const;
  [[nodiscard]] const KernelCode& code() const;
  /// The CUDA handle, for queries such as occupancy. It is valid while a Kernel lives. A launch that you make
  /// through it does not keep the module loaded.
  [[nodiscard]] cudaKernel_t handle() const;

  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(module_); }

 private:
  friend class KernelCache;

  Kernel(Ref<Counted> module, const jit::Function* function, KernelOrigin origin) noexcept
      : module_{std::move(module)}, function_{function}, origin_{origin} {}

  /// The elements of a variable that a copy is to cover. With no `first`, they must be all of it.
  struct Elements {
    std::size_t count;
    std::size_t size;
    std::optional<std::size_t> first;
  };

  template <class Value>
  void write(Context& ctx, std::string_view variable, const Value& value,
             std::optional<std::size_t> first) const {
    if constexpr (requires { std::data(value) + std::size(value); }) {
      using T = std::remove_cvref_t<decltype(*std::data(value))>;
      static_assert(std::is_trivially_copyable_v<T>, "a variable is copied as bytes: pass plain values");
      void* const address = locate(ctx, variable, {std::size(value), sizeof(T), first});
      if constexpr (AnyBuffer<Value>) {
        ctx.use(value);
        queue_copy(ctx, address, std::data(value), std::size(value) * sizeof(T));
      } else {
        queue_staged_copy(ctx, address, std::data(value), std::size(value) * sizeof(T));
      }
    } else {
      write(ctx, variable, std::span{std::addressof(value), 1}, first);
    }
  }

  /// The checked address of those elements. The module stays loaded until the scope's work has ended.
  void* locate(Context& ctx, std::string_view variable, const Elements& elements) const;
  static void queue_copy(Context& ctx, void* to, const void* from, std::size_t bytes);
  static void queue_staged_copy(Context& ctx, void* to, const void* from, std::size_t bytes);

  Ref<Counted> module_;
  const jit::Function* function_ = nullptr;
  KernelOrigin origin_ = KernelOrigin::memory;
};

}  // namespace sluice
