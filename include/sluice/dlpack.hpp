#pragma once

// Optional: arrays to and from NumPy, PyTorch, CuPy and the like, with no copy. It needs DLPack's own header.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <dlpack/dlpack.h>
#include <vector_types.h>

#include <sluice/core/process.hpp>
#include <sluice/runtime/handoff.hpp>

#if !defined(DLPACK_MAJOR_VERSION) || DLPACK_MAJOR_VERSION != 1
#error "<sluice/dlpack.hpp> needs version 1 of <dlpack/dlpack.h>"
#endif

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
struct __half;
struct __nv_bfloat16;
// NOLINTEND(readability-identifier-naming)

namespace sluice {
namespace detail {

struct DlpackDeleter {
  void operator()(DLManagedTensorVersioned* tensor) const {
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  }
};

}  // namespace detail

/// Owns a DLPack tensor, and calls its deleter. `release()` passes that duty on.
using DlpackTensor = std::unique_ptr<DLManagedTensorVersioned, detail::DlpackDeleter>;

/// `writable` takes the product, as Context::take does, so any later read of its future throws.
enum class DlpackAccess : std::uint8_t { read_only, writable };

namespace detail {

[[noreturn]] inline void refuse_tensor(const std::string& why) {
  throw Error{ErrorKind::invalid_argument, "DLPack: " + why};
}

template <class T>
constexpr DLDataType dlpack_type() {
  constexpr auto of = [](DLDataTypeCode code) {
    return DLDataType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * sizeof(T)), 1};
  };
  if constexpr (std::same_as<T, bool>) {
    return of(kDLBool);
  } else if constexpr (std::integral<T>) {
    return of(std::is_signed_v<T> ? kDLInt : kDLUInt);
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, __half>) {
    return of(kDLFloat);
  } else if constexpr (std::same_as<T, __nv_bfloat16>) {
    return of(kDLBfloat);
  } else {
    constexpr bool complex =
        std::same_as<T, float2> || std::same_as<T, double2> || requires(const T& number) { number.imag(); };
    static_assert(complex,
                  "DLPack carries only booleans, integers, and real and complex floating-point numbers");
    return of(kDLComplex);
  }
}

/// As NumPy names it: "float32".
inline std::string dlpack_name(DLDataType type) {
  constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string kind =
      type.code < kinds.size() ? kinds[type.code] : "type " + std::to_string(type.code) + " of ";
  return kind + std::to_string(type.bits) + (type.lanes == 1 ? "" : "x" + std::to_string(type.lanes));
}

/// A tensor, with the `Keeper` that keeps its memory. It is deleted through the tensor's own deleter.
template <class Keeper>
class ExportedTensor {
 public:
  template <AnyData X>
  static DlpackTensor make(Keeper&& keeper, const X& data, DlpackAccess access) {
    auto* const self =
        new ExportedTensor{std::move(keeper), view_of(data), dlpack_type<typename X::value_type>(), access};
    return DlpackTensor{&self->tensor_};
  }

 private:
  ExportedTensor(Keeper&& keeper, const View& view, DLDataType type, DlpackAccess access)
      : keeper_{std::move(keeper)},
        tensor_{.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                .manager_ctx = this,
                .deleter = destroy,
                .flags = access == DlpackAccess::read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
                .dl_tensor = {.data = view.data(),
                              .device = device_of(view.storage),
                              .ndim = static_cast<std::int32_t>(view.layout.rank),
                              .dtype = type,
                              .shape = shape_.data(),
                              .strides = strides_.data(),
                              .byte_offset = 0}} {
    for (std::size_t axis = 0; axis < view.layout.rank; ++axis) {
      shape_[axis] = static_cast<std::int64_t>(view.layout.extents[axis]);
      strides_[axis] = static_cast<std::int64_t>(view.layout.strides[axis]);
    }
  }

  static DLDevice device_of(const Storage& storage) noexcept {
    return storage.device() == Storage::host ? DLDevice{kDLCUDAHost, 0} : DLDevice{kDLCUDA, storage.device()};
  }

  static void destroy(DLManagedTensorVersioned* tensor) noexcept {
    if (cuda_allowed()) delete static_cast<ExportedTensor*>(tensor->manager_ctx);
  }

  Keeper keeper_;
  std::array<std::int64_t, ArrayLayout::max_rank> shape_{};
  std::array<std::int64_t, ArrayLayout::max_rank> strides_{};
  DLManagedTensorVersioned tensor_;
};

template <AnyData X>
Future<X> product_to_export(Runtime& runtime, Future<X> product, DlpackAccess access) {
  if (access == DlpackAccess::read_only) return product;
  if constexpr (Writable<X>) {
    return runtime.enqueue({.name = "DLPack export"},
                           [&](Context& ctx) { return std::move(ctx.take(product)); });
  } else {
    refuse_tensor("a shared buffer or array cannot be exported as writable");
  }
}

template <AnyArray A>
void check_tensor(const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    refuse_tensor("the tensor is of version " + std::to_string(managed.version.major) + ", not 1");
  }
  const DLTensor& tensor = managed.dl_tensor;
  constexpr DLDataType type = dlpack_type<typename A::value_type>();
  if (tensor.dtype.code != type.code || tensor.dtype.bits != type.bits || tensor.dtype.lanes != type.lanes) {
    refuse_tensor("the tensor holds " + dlpack_name(tensor.dtype) + ", not " + dlpack_name(type));
  }
  if (tensor.ndim != static_cast<std::int32_t>(A::rank)) {
    refuse_tensor("the tensor has " + std::to_string(tensor.ndim) + " axes, not " + std::to_string(A::rank));
  }
  if (Writable<A> && (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    refuse_tensor("the tensor is read-only: import it as a SharedArray or a SharedHostArray");
  }
  const DLDeviceType where = tensor.device.device_type;
  if (A::space == Space::device ? where != kDLCUDA && where != kDLCUDAManaged
                                : where != kDLCUDAHost && where != kDLCPU) {
    refuse_tensor("the tensor has device type " + std::to_string(where) + ", and is not " +
                  (A::space == Space::device ? "on a CUDA device" : "in host memory"));
  }
}

inline ArrayLayout layout_of_tensor(const DLTensor& tensor) {
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  std::array<std::size_t, ArrayLayout::max_rank> shape{};
  std::array<std::size_t, ArrayLayout::max_rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis) shape[axis] = static_cast<std::size_t>(tensor.shape[axis]);
  const ArrayLayout packed = ArrayLayout::packed({shape.data(), rank});
  if (tensor.strides == nullptr || packed.count() == 0) return packed;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    // A producer may give an axis of length 1 any stride.
    const std::int64_t stride = shape[axis] == 1 ? 1 : tensor.strides[axis];
    if (stride < 0)
      refuse_tensor("axis " + std::to_string(axis) + " of the tensor is reversed: pass a contiguous copy");
    strides[axis] = static_cast<std::size_t>(stride);
  }
  return ArrayLayout::strided(packed.shape(), {strides.data(), rank});
}

}  // namespace detail

/// The stream that the `stream` argument of Python's `__dlpack__` names. None and 1 are cudaStreamLegacy,
/// which PyTorch and CuPy use by default. Throws Error for 0 and 2, which are ambiguous, and for -1, which
/// names none.
[[nodiscard]] inline cudaStream_t dlpack_stream(std::optional<std::int64_t> number) {
  if (number.value_or(1) == 1) return cudaStreamLegacy;
  if (*number <= 2) {
    detail::refuse_tensor("stream " + std::to_string(*number) +
                          " does not tell which stream will read the tensor: pass 1 for the default stream, "
                          "or a stream's handle");
  }
  return reinterpret_cast<cudaStream_t>(static_cast<std::uintptr_t>(*number));
}

/// Lends a buffer or an array on a device to a consumer that works on `stream`. That stream is ordered after
/// the product's work. When the consumer calls the tensor's deleter, the memory is still kept until the work
/// queued on the stream so far has ended. The stream must therefore outlive the tensor, but the runtime need
/// not. Any thread may call the deleter. This function never blocks, and throws what a Handoff would.
template <DeviceData X>
[[nodiscard]] DlpackTensor to_dlpack(Runtime& runtime, Future<X> product, cudaStream_t stream,
                                     DlpackAccess access = DlpackAccess::read_only) {
  Handoff<X> lent{runtime, detail::product_to_export(runtime, std::move(product), access), stream};
  const X& data = *lent;
  return detail::ExportedTensor<Handoff<X>>::make(std::move(lent), data, access);
}

/// The same for pinned memory. Its consumer is the host, so this waits for the product, and rethrows its
/// failure.
template <detail::DataIn<Space::host> X>
[[nodiscard]] DlpackTensor to_dlpack(Runtime& runtime, Future<X> product,
                                     DlpackAccess access = DlpackAccess::read_only) {
  const Future<X> exported = detail::product_to_export(runtime, std::move(product), access);
  const X& data = exported.get();
  return detail::ExportedTensor<detail::Storage>::make(detail::Storage{detail::storage_in(data)}, data,
                                                       access);
}

/// Borrows a tensor as an array of the type `A`. The tensor's element type and number of axes must match
/// those of `A`. Its memory must be on this scope's device, or be pinned if `A` is a host array. A read-only
/// tensor needs a SharedArray or a SharedHostArray. The framework that made the tensor must have ordered
/// `ctx.stream()` after its own work.
///
/// The tensor's deleter is called when Context::adopt would call its deleter, or at once if this function
/// throws.
template <AnyArray A>
[[nodiscard]] A from_dlpack(Context& ctx, DlpackTensor tensor) {
  using T = typename A::value_type;
  if (tensor == nullptr) detail::refuse_tensor("the tensor is null");
  detail::check_tensor<A>(*tensor);
  const DLTensor& from = tensor->dl_tensor;
  const detail::ArrayLayout layout = detail::layout_of_tensor(from);
  const std::uintptr_t address =
      layout.span() == 0 ? 0 : reinterpret_cast<std::uintptr_t>(from.data) + from.byte_offset;
  if (address % alignof(T) != 0) detail::refuse_tensor("the tensor's elements are not aligned: pass a copy");

  auto give_back = [owner = std::move(tensor)](T* /*data*/) mutable { owner.reset(); };
  auto buffer = [&] {
    if constexpr (A::space == Space::device) {
      return ctx.adopt(reinterpret_cast<T*>(address), layout.span(), std::move(give_back));
    } else {
      return ctx.adopt_host(reinterpret_cast<T*>(address), layout.span(), std::move(give_back));
    }
  }();
  auto array = detail::ArrayAccess::make<A::rank>(std::move(buffer), layout);
  if constexpr (detail::Writable<A>) {
    return array;
  } else {
    return array.share();
  }
}

}  // namespace sluice
