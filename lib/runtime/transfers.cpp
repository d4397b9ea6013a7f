// Copies and fills between any buffers and arrays. Each is one CUDA call, unless it comes from another device
// with gaps.
#include <algorithm>
#include <climits>
#include <cstring>

#include <sluice/runtime/context.hpp>

#include "core/raise.hpp"
#include "runtime/scope.hpp"
#include "runtime/strided_copy.hpp"

namespace sluice::detail {
namespace {

bool on_host(const View& view) noexcept { return view.storage.device() == Storage::host; }

// A download that is being recorded does not run now, so there is nothing to check.
CheckHooks* download_checks(const Scope& scope) noexcept {
  CheckHooks* const checks = scope.state().checks();
  return checks != nullptr && !Scope::capturing_here() ? checks : nullptr;
}

cudaMemoryType memory_type(const void* pointer) {
  cudaPointerAttributes where{};
  check(cudaPointerGetAttributes(&where, pointer), "cudaPointerGetAttributes");
  return where.type;
}

// The address by which a kernel reaches the view. That of registered host memory may differ from the host's.
std::byte* device_address(const View& view) {
  void* address = view.data();
  if (on_host(view)) check(cudaHostGetDevicePointer(&address, view.data(), 0), "cudaHostGetDevicePointer");
  return static_cast<std::byte*>(address);
}

// Orders the axes as the target's memory has them, and joins those that continue each other on both sides.
StridedCopy fewest_axes(const ArrayLayout& from, const View& to) {
  std::array<StridedCopy::Axis, ArrayLayout::max_rank> axes{};
  for (std::size_t i = 0; i < from.rank; ++i) {
    axes[i] = {from.extents[i], from.strides[i] * to.element_bytes, to.layout.strides[i] * to.element_bytes};
  }
  std::ranges::sort(axes, {}, &StridedCopy::Axis::to_step);
  StridedCopy copy{.from = nullptr, .to = to.data(), .axes = 1, .axis = {{to.element_bytes, 1, 1}}};
  for (const StridedCopy::Axis& axis : axes) {
    if (axis.count <= 1) continue;
    StridedCopy::Axis& inner = copy.axis[copy.axes - 1];
    if (axis.from_step == inner.count * inner.from_step && axis.to_step == inner.count * inner.to_step) {
      inner.count *= axis.count;
    } else {
      copy.axis[copy.axes++] = axis;
    }
  }
  return copy;
}

// Whether cudaMemcpy2DAsync can do the copy, whose pitches must hold a row and fit in an int.
bool is_rows(const StridedCopy& copy) noexcept {
  const StridedCopy::Axis& rows = copy.axis[1];
  return copy.axes == 2 && rows.from_step >= copy.axis[0].count &&
         std::max(rows.from_step, rows.to_step) <= INT_MAX;
}

// A flat buffer takes the shape of the array on the other side.
View shaped_like(const View& view, const View& other) {
  if (view.layout.rank >= other.layout.rank) return view;
  return {view.storage, ArrayLayout::packed(other.layout.shape()), view.element_bytes};
}

void require_same_size(const ArrayLayout& from, const ArrayLayout& to) {
  if (from.rank == to.rank && from.rank > 1 && !std::ranges::equal(from.shape(), to.shape())) {
    raise(ErrorKind::invalid_argument, "cannot copy an array of {} to one of {}", in_braces(from.shape()),
          in_braces(to.shape()));
  }
  if (from.count() != to.count()) {
    raise(ErrorKind::invalid_argument, "cannot copy {} elements to a target of {}", from.count(), to.count());
  }
}

void require_apart(const View& from, const View& to) {
  if (!from.overlaps(to)) return;
  raise(
      ErrorKind::invalid_argument,
      "the two sides of a copy of {} elements overlap, with their starts {} apart: go through ctx.copy(from)",
      from.layout.count(), std::abs(to.data() - from.data()) / to.element_bytes);
}

}  // namespace

void Transfers::use(const Storage& storage) { ctx_.use_bytes(storage); }

void Transfers::recycle(Storage&& storage) {
  if (storage.block() != nullptr) ctx_.recycle_bytes(std::move(storage));
}

Storage Transfers::allocate(Space space, std::size_t count, std::size_t size) {
  return ctx_.allocate_bytes(space, count, size);
}

Storage Transfers::zeros(std::size_t count, std::size_t size) {
  Storage zeroed = allocate(Space::device, count, size);
  if (count == 0) return zeroed;
  const OnScopeDevice current{ctx_};
  check(cudaMemsetAsync(zeroed.data(), 0, zeroed.bytes(), ctx_.stream()), "cudaMemsetAsync");
  return zeroed;
}

Storage Transfers::stage(const void* values, std::size_t count, std::size_t size) {
  Storage staged = allocate(Space::host, count, size);
  if (count == 0) return staged;
  if (values == nullptr) {
    raise(ErrorKind::invalid_argument, "'{}' cannot upload {} elements from a null pointer", ctx_.name(),
          count);
  }
  static_cast<void>(ctx_.device());  // Or else the question would make a context on device 0.
  if (memory_type(values) == cudaMemoryTypeDevice) {
    raise(ErrorKind::invalid_argument, "'{}' cannot upload {}, which is device memory: use ctx.adopt",
          ctx_.name(), values);
  }
  std::memcpy(staged.data(), values, staged.bytes());
  return staged;
}

Storage Transfers::copy(const View& from, Space to) {
  if (to == Space::host) {
    use(from.storage);
  } else {
    read(from.storage);
  }
  Storage copied = allocate(to, from.layout.count(), from.element_bytes);
  // Whoever reads it too early then finds NaN or -1, and not an earlier frame's values.
  if (to == Space::host && copied.bytes() > 0 && download_checks(ctx_.scope()) != nullptr) {
    std::memset(copied.data(), 0xFF, copied.bytes());
  }
  queue(from, {copied, ArrayLayout::packed(from.layout.shape()), from.element_bytes});
  return copied;
}

void Transfers::copy(const View& from, const View& to) {
  require_apart(from, to);
  require_same_size(from.layout, to.layout);
  to.layout.require_nested();
  use(to.storage);
  if (on_host(to)) {
    use(from.storage);
  } else {
    read(from.storage);
  }
  queue(shaped_like(from, to), shaped_like(to, from));
}

void Transfers::fill(const View& to, const void* value) {
  to.layout.require_nested();
  use(to.storage);
  if (to.layout.count() == 0) return;
  const auto* const bytes = static_cast<const unsigned char*>(value);
  const bool one_byte = std::equal(bytes + 1, bytes + to.element_bytes, bytes);
  const ArrayLayout repeated{.rank = to.layout.rank, .extents = to.layout.extents};
  const OnScopeDevice current{ctx_};
  if (one_byte && to.layout.span() == to.layout.count()) {
    check(cudaMemsetAsync(to.data(), *bytes, to.layout.count() * to.element_bytes, ctx_.stream()),
          "cudaMemsetAsync");
  } else if (to.element_bytes <= max_pattern_bytes) {
    launch_fill(ctx_.stream(), fewest_axes(repeated, to), value);
  } else {
    const Storage staged = stage(value, 1, to.element_bytes);
    Storage element = copy({staged, {.extents = {1}, .strides = {1}}, to.element_bytes}, Space::device);
    queue({element, repeated, to.element_bytes}, to);
    recycle(std::move(element));
  }
}

// A source on another device is kept, but has no say in this scope's device.
void Transfers::read(const Storage& source) {
  if (source.data() == nullptr) return;
  if (source.device() == Storage::host || source.device() == ctx_.device()) {
    use(source);
  } else {
    ctx_.keep_bytes(source);
  }
}

// The two have one shape, and the scope holds both.
void Transfers::queue(const View& from, const View& to) {
  if (from.layout.count() == 0) return;
  StridedCopy copy = fewest_axes(from.layout, to);
  const std::size_t run = copy.axis[0].count;
  const bool crosses_bus = on_host(from) || on_host(to);
  const OnScopeDevice current{ctx_};
  if (!crosses_bus && from.storage.device() != to.storage.device()) {
    queue_from_peer(from, to, copy.axes == 1);
  } else if (copy.axes == 1) {
    check(cudaMemcpyAsync(to.data(), from.data(), run, cudaMemcpyDefault, ctx_.stream()), "cudaMemcpyAsync");
  } else if (crosses_bus && is_rows(copy)) {
    const StridedCopy::Axis& rows = copy.axis[1];
    check(cudaMemcpy2DAsync(to.data(), rows.to_step, from.data(), rows.from_step, run, rows.count,
                            cudaMemcpyDefault, ctx_.stream()),
          "cudaMemcpy2DAsync");
  } else {
    copy.from = device_address(from);
    copy.to = device_address(to);
    launch_copy(ctx_.stream(), copy);
  }
  CheckHooks* const checks = on_host(to) ? download_checks(ctx_.scope()) : nullptr;
  if (checks != nullptr && to.layout.span() == to.layout.count()) {
    checks->download_queued({to.data(), to.layout.count() * to.element_bytes},
                            ctx_.scope().stream().append());
  }
}

// A kernel cannot read another device without peer access, so a source with gaps is brought over with them.
// CUDA stages the transfer through the host, unless the application has enabled peer access.
void Transfers::queue_from_peer(const View& from, const View& to, bool contiguous) {
  const std::size_t bytes = from.layout.span() * from.element_bytes;
  Storage near = allocate(Space::device, contiguous ? 0 : bytes, 1);
  check(cudaMemcpyPeerAsync(contiguous ? to.data() : near.data(), to.storage.device(), from.data(),
                            from.storage.device(), bytes, ctx_.stream()),
        "cudaMemcpyPeerAsync");
  if (!contiguous) queue({near, from.layout, from.element_bytes}, to);
  recycle(std::move(near));
}

OnScopeDevice::OnScopeDevice(Context& ctx) {
  const int wanted = ctx.device();
  int current = 0;
  check(cudaGetDevice(&current), "cudaGetDevice");
  if (current != wanted) guard_.emplace(wanted);
}

void require_pinned(int device, const void* data, std::size_t bytes) {
  if (bytes == 0) return;
  const DeviceGuard guard{device};
  if (data == nullptr || memory_type(data) != cudaMemoryTypeHost ||
      memory_type(static_cast<const std::byte*>(data) + bytes - 1) != cudaMemoryTypeHost) {
    raise(ErrorKind::invalid_argument,
          "cannot adopt {} bytes at {}, which are not all pinned: call cudaHostRegister first, or use "
          "ctx.upload",
          bytes, data);
  }
}

}  // namespace sluice::detail
