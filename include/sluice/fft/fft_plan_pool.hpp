#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <sluice/core/resource.hpp>
#include <sluice/fft/detail/operand.hpp>
#include <sluice/fft/fft_lease.hpp>
#include <sluice/fft/fft_shape.hpp>
#include <sluice/runtime/context.hpp>

namespace sluice {

class Runtime;

namespace fft {
class PlanRack;
}  // namespace fft

/// Past either bound, over all shapes and devices, the least recently used idle plans are destroyed.
struct FftPlanPoolOptions {
  std::size_t max_idle_plans = 128;
  /// Of work areas. A plan that alone needs more still works, but is not kept.
  std::size_t max_idle_bytes = std::size_t{1} << 30;
};

/// Transforms of packed data, whose type and precision follow from the elements.
struct FftOptions {
  /// Empty means one axis, of the length that fills the input; for `inverse_real`, the even one.
  FftExtents extents{};
  std::size_t batch = 1;
  FftNorm norm = FftNorm::backward;
};

/// Lends cuFFT plans by device and shape, so that no two streams ever share one in flight. Any threads may
/// call at once. It may be destroyed before or after its runtime and its queued work, and that never blocks.
///
/// A transform is queued on the context's stream, and keeps its buffers and plan until that work has ended.
/// It blocks only to make a plan. It throws OutOfMemory, or Error before anything is queued if the shape is
/// invalid or a buffer does not fit it: in size, element type, alignment or device.
class SLUICE_API FftPlanPool {
 public:
  explicit FftPlanPool(Runtime& runtime, const FftPlanPoolOptions& options = {});
  ~FftPlanPool();
  FftPlanPool(const FftPlanPool&) = delete;
  FftPlanPool& operator=(const FftPlanPool&) = delete;

  /// NumPy's `fftn` of complex numbers, or `rfftn` of real ones, which gives float2 or double2.
  template <fft::NumberBuffer B>
  [[nodiscard]] Buffer<fft::ComplexOf<B>> forward(Context& ctx, const B& input,
                                                  const FftOptions& options = {}) {
    const FftType type = fft::ComplexBuffer<B> ? FftType::c2c : FftType::r2c;
    return Buffer<fft::ComplexOf<B>>{run_packed(ctx, Job::forward, type, input, options)};
  }

  /// NumPy's `ifftn`.
  template <fft::ComplexBuffer B>
  [[nodiscard]] Buffer<fft::ComplexOf<B>> inverse(Context& ctx, const B& input,
                                                  const FftOptions& options = {}) {
    return Buffer<fft::ComplexOf<B>>{run_packed(ctx, Job::inverse, FftType::c2c, input, options)};
  }

  /// NumPy's `irfftn`. cuFFT destroys the input of this transform, so it is given a copy.
  template <fft::ComplexBuffer B>
  [[nodiscard]] Buffer<fft::RealOf<B>> inverse_real(Context& ctx, const B& input,
                                                    const FftOptions& options = {}) {
    return Buffer<fft::RealOf<B>>{run_packed(ctx, Job::inverse, FftType::c2r, input, options)};
  }

  /// The same with no copy, for an input that you give up. No handle that shares it may be read again.
  template <class T>
    requires fft::ComplexBuffer<Buffer<T>>
  [[nodiscard]] auto inverse_real(Context& ctx, Buffer<T>&& input, const FftOptions& options = {}) {
    Buffer<fft::RealOf<Buffer<T>>> output{run_packed(ctx, Job::consume, FftType::c2r, input, options)};
    input = {};
    return output;
  }

  /// Any layout, from one buffer to another. The input, and the gaps in the output, stay as they are.
  template <fft::NumberBuffer B, class T>
  void forward(Context& ctx, const FftShape& shape, const B& input, Buffer<T>& output,
               FftNorm norm = FftNorm::backward) {
    const fft::Operand to{output};
    run(ctx, Job::forward, shape, input, &to, norm);
  }
  template <fft::ComplexBuffer B, class T>
  void inverse(Context& ctx, const FftShape& shape, const B& input, Buffer<T>& output,
               FftNorm norm = FftNorm::backward) {
    const fft::Operand to{output};
    run(ctx, Job::inverse, shape, input, &to, norm);
  }

  /// For a shape that is in place. If that is real, the buffer may have the elements of either side.
  template <class T>
  void forward(Context& ctx, const FftShape& shape, Buffer<T>& data, FftNorm norm = FftNorm::backward) {
    run(ctx, Job::forward, shape, data, nullptr, norm);
  }
  template <class T>
  void inverse(Context& ctx, const FftShape& shape, Buffer<T>& data, FftNorm norm = FftNorm::backward) {
    run(ctx, Job::inverse, shape, data, nullptr, norm);
  }

  /// A plan to pass to cufftExec yourself: one that is idle or was last used on this same stream, or else a
  /// new one. Only making one blocks or allocates.
  [[nodiscard]] FftLease lease(Context& ctx, const FftShape& shape);

  /// Makes sure of `count` plans for the shape on each of the runtime's devices, as far as the bounds allow.
  /// Blocks.
  void warm_up(const FftShape& shape, std::size_t count = 1);
  /// Destroys the idle plans, and gives their work areas back to the runtime. Blocks.
  void trim();
  /// `misses` counts the plans made. Runtime::pool_stats shows the same.
  [[nodiscard]] PoolStats stats() const;

 private:
  /// `consume` is an inverse that may destroy its input.
  enum class Job : std::uint8_t { forward, inverse, consume };

  detail::Storage run_packed(Context& ctx, Job job, FftType type, const fft::Operand& input,
                             const FftOptions& options);
  /// `output` is null in place.
  void run(Context& ctx, Job job, const FftShape& shape, const fft::Operand& input,
           const fft::Operand* output, FftNorm norm);

  std::shared_ptr<fft::PlanRack> rack_;
};

}  // namespace sluice
