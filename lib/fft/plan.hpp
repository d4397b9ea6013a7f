#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <cufft.h>

#include <sluice/fft/fft_shape.hpp>
#include <sluice/runtime/runtime_link.hpp>

namespace sluice::fft {

struct Geometry;

/// Throws unless `result` is success: OutOfMemory, DeviceFault, or an Error that names `call` and `shape`.
void check(cufftResult result, std::string_view call, const FftShape& shape, Context& ctx);

/// Owns a cuFFT handle and its work area. Making and destroying one may wait for the device. One thread at a
/// time.
class Plan {
 public:
  /// Plans for the context's device. If memory runs out, it reclaims and tries once more.
  Plan(RuntimeLink runtime, Context& ctx, const FftShape& shape);
  ~Plan() { destroy(); }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  [[nodiscard]] cufftHandle handle() const noexcept { return *handle_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return work_area_.size(); }
  [[nodiscard]] const FftShape& shape() const noexcept { return shape_; }
  [[nodiscard]] int device() const noexcept { return device_; }

  /// Makes executions go to the context's stream, whose id is `stream`.
  void bind(Context& ctx, std::uint64_t stream) {
    if (stream != bound_) rebind(ctx, stream);
  }

 private:
  cufftResult try_planning(const Geometry& geometry, std::size_t& work_bytes) noexcept;
  void rebind(Context& ctx, std::uint64_t stream);
  void destroy() noexcept;

  RuntimeLink runtime_;
  FftShape shape_;
  int device_;
  std::optional<cufftHandle> handle_;
  Buffer<std::byte> work_area_;
  std::optional<std::uint64_t> bound_;
};

}  // namespace sluice::fft
