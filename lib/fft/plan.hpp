#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include <cufft.h>

#include <sluice/fft/fft_shape.hpp>
#include <sluice/runtime/detail/handle_rack.hpp>

namespace sluice::fft {

struct Geometry;

/// Throws unless `result` is success: OutOfMemory, DeviceFault, or an Error that names `call` and `shape`.
void check(cufftResult result, std::string_view call, const FftShape& shape, Context& ctx);

/// Owns a cuFFT handle and its work area. Making and destroying one may wait for the device. One thread at a
/// time.
class Plan final : public detail::PooledHandle {
 public:
  /// Plans for the context's device. If memory runs out, it reclaims and tries once more.
  Plan(RuntimeLink runtime, Context& ctx, const FftShape& shape);
  ~Plan() override { destroy(); }

  [[nodiscard]] cufftHandle handle() const noexcept { return *handle_; }
  [[nodiscard]] std::size_t bytes() const override { return work_area_.size(); }
  [[nodiscard]] const FftShape& shape() const noexcept { return shape_; }
  void bind(Context& ctx) override;

 private:
  cufftResult try_planning(const Geometry& geometry, std::size_t& work_bytes) noexcept;
  void destroy() noexcept;

  RuntimeLink runtime_;
  FftShape shape_;
  std::optional<cufftHandle> handle_;
  Buffer<std::byte> work_area_;
};

}  // namespace sluice::fft
