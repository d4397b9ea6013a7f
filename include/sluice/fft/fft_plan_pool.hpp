#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include <sluice/core/resource.hpp>
#include <sluice/fft/detail/operand.hpp>
#include <sluice/fft/fft_lease.hpp>
#include <sluice/fft/fft_shape.hpp>
#include <sluice/runtime/context.hpp>

namespace sluice {

class Runtime;

/// The bounds apply to all shapes and devices together. When either is exceeded, the pool destroys the idle
/// plans that were used least recently.
struct FftPlanPoolOptions {
  std::size_t max_idle_plans = 128;
  /// Bounds the memory of the idle plans' work areas. A plan that alone needs more still works, but is not
  /// kept.
  std::size_t max_idle_bytes = std::size_t{1} << 30;
};

/// Transforms of packed data, whose type and precision follow from the elements.
struct FftOptions {
  /// Empty means one axis, of the length that fills the input; for `inverse_real`, the even one.
  FftExtents extents{};
  std::size_t batch = 1;
  FftNorm norm = FftNorm::backward;
};

/// Transforms of an array along some of its axes. The other axes make up the batch.
struct FftArrayOptions {
  /// The axes to transform. Empty means all of them. A real transform has n / 2 + 1 bins along the last axis
  /// that is listed.
  FftAxes axes{};
  /// For `inverse_real`, the result's length along the last axis that is listed. With 0, a new result gets
  /// the even length, and an existing output keeps its own.
  std::size_t length = 0;
  FftNorm norm = FftNorm::backward;
};

/// Lends cuFFT plans by device and shape, so that no two streams ever share one in flight. Any threads may
/// call at once. It may be destroyed before or after its runtime and its queued work, and that never blocks.
///
/// A transform is queued on the context's stream, and keeps its buffers and plan until that work has ended.
/// It blocks only to make a plan. It throws OutOfMemory, or Error before anything is queued if the shape is
/// invalid or a buffer does not fit it: in size, element type or device. A view whose alignment or strides
/// cuFFT cannot take goes through a temporary copy.
class SLUICE_API FftPlanPool {
 public:
  explicit FftPlanPool(Runtime& runtime, const FftPlanPoolOptions& options = {});
  FftPlanPool(const FftPlanPool&) = delete;
  FftPlanPool& operator=(const FftPlanPool&) = delete;

  /// NumPy's `fftn` of complex numbers, or `rfftn` of real ones, which gives float2 or double2.
  template <fft::NumberBuffer B>
  [[nodiscard]] Buffer<fft::ComplexOf<B>> forward(Context& ctx, const B& input,
                                                  const FftOptions& options = {}) {
    const FftType type = fft::ComplexBuffer<B> ? FftType::c2c : FftType::r2c;
    return Buffer<fft::ComplexOf<B>>{detail::passkey, run_packed(ctx, Job::forward, type, input, options)};
  }

  /// NumPy's `ifftn`.
  template <fft::ComplexBuffer B>
  [[nodiscard]] Buffer<fft::ComplexOf<B>> inverse(Context& ctx, const B& input,
                                                  const FftOptions& options = {}) {
    return Buffer<fft::ComplexOf<B>>{detail::passkey,
                                     run_packed(ctx, Job::inverse, FftType::c2c, input, options)};
  }

  /// NumPy's `irfftn`. cuFFT destroys the input of this transform, so it is given a copy.
  template <fft::ComplexBuffer B>
  [[nodiscard]] Buffer<fft::RealOf<B>> inverse_real(Context& ctx, const B& input,
                                                    const FftOptions& options = {}) {
    return Buffer<fft::RealOf<B>>{detail::passkey,
                                  run_packed(ctx, Job::inverse, FftType::c2r, input, options)};
  }

  /// As above, but it consumes the input instead of copying it. No handle that shares the input may be read
  /// again. A slice is still copied, so that the buffer it was taken from stays intact.
  template <class T>
    requires fft::ComplexBuffer<Buffer<T>>
  [[nodiscard]] auto inverse_real(Context& ctx, Buffer<T>&& input, const FftOptions& options = {}) {
    const Job job = detail::storage_of(input).sliced() ? Job::inverse : Job::consume;
    Buffer<fft::RealOf<Buffer<T>>> output{detail::passkey,
                                          run_packed(ctx, job, FftType::c2r, input, options)};
    input = {};
    return output;
  }

  /// These overloads of `forward`, `inverse` and `inverse_real` take any view of an array, and leave it
  /// unchanged. They return a new packed array.
  template <fft::NumberArray A>
  [[nodiscard]] Array<fft::ComplexOf<A>, A::rank> forward(Context& ctx, const A& input,
                                                          const FftArrayOptions& options = {}) {
    return run_to_new<fft::ComplexOf<A>>(ctx, Job::forward,
                                         fft::ComplexArray<A> ? FftType::c2c : FftType::r2c, input, options);
  }
  template <fft::ComplexArray A>
  [[nodiscard]] Array<fft::ComplexOf<A>, A::rank> inverse(Context& ctx, const A& input,
                                                          const FftArrayOptions& options = {}) {
    return run_to_new<fft::ComplexOf<A>>(ctx, Job::inverse, FftType::c2c, input, options);
  }
  template <fft::ComplexArray A>
  [[nodiscard]] Array<fft::RealOf<A>, A::rank> inverse_real(Context& ctx, const A& input,
                                                            const FftArrayOptions& options = {}) {
    return run_to_new<fft::RealOf<A>>(ctx, Job::inverse, FftType::c2r, input, options);
  }

  /// These overloads write into an existing view, which may overlap the input or be the same view.
  template <fft::NumberArray A, fft::TargetArray Out>
  void forward(Context& ctx, const A& input, Out&& output, const FftArrayOptions& options = {}) {
    run_array(ctx, Job::forward, fft::ComplexArray<A> ? FftType::c2c : FftType::r2c, input, output, options);
  }
  template <fft::ComplexArray A, fft::TargetArray Out>
  void inverse(Context& ctx, const A& input, Out&& output, const FftArrayOptions& options = {}) {
    run_array(ctx, Job::inverse, FftType::c2c, input, output, options);
  }
  template <fft::ComplexArray A, fft::TargetArray Out>
  void inverse_real(Context& ctx, const A& input, Out&& output, const FftArrayOptions& options = {}) {
    run_array(ctx, Job::inverse, FftType::c2r, input, output, options);
  }

  /// These transform from one buffer to another, in any layout that the shape describes. They leave the input
  /// unchanged, and also the gaps in the output.
  template <fft::NumberBuffer B, fft::TargetBuffer Out>
  void forward(Context& ctx, const FftShape& shape, const B& input, Out&& output,
               FftNorm norm = FftNorm::backward) {
    const fft::Operand to{output};
    run(ctx, Job::forward, shape, input, &to, norm);
  }
  template <fft::ComplexBuffer B, fft::TargetBuffer Out>
  void inverse(Context& ctx, const FftShape& shape, const B& input, Out&& output,
               FftNorm norm = FftNorm::backward) {
    const fft::Operand to{output};
    run(ctx, Job::inverse, shape, input, &to, norm);
  }

  /// These take a shape that is in place. For a real transform, the buffer's elements may be real or complex.
  template <fft::TargetBuffer B>
  void forward(Context& ctx, const FftShape& shape, B&& data, FftNorm norm = FftNorm::backward) {
    run(ctx, Job::forward, shape, data, nullptr, norm);
  }
  template <fft::TargetBuffer B>
  void inverse(Context& ctx, const FftShape& shape, B&& data, FftNorm norm = FftNorm::backward) {
    run(ctx, Job::inverse, shape, data, nullptr, norm);
  }

  /// A plan to pass to cufftExec yourself: one that is idle or was last used on this same stream, or else a
  /// new one. Only making one blocks or allocates. A batch of 0 has no plan, and is refused.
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

  template <class T, class A>
  Array<T, A::rank> run_to_new(Context& ctx, Job job, FftType type, const A& input,
                               const FftArrayOptions& options) {
    ctx.use(input);
    const detail::ArrayLayout layout = result_layout(type, input, options);
    auto output = detail::ArrayAccess::make<A::rank>(ctx.allocate<T>(layout.count()), layout);
    run_array(ctx, job, type, input, output, options);
    return output;
  }
  static detail::ArrayLayout result_layout(FftType type, const fft::Operand& input,
                                           const FftArrayOptions& options);
  void run_array(Context& ctx, Job job, FftType type, const fft::Operand& input, const fft::Operand& output,
                 const FftArrayOptions& options);
  /// One execution of cuFFT, along at most three axes.
  void run_axes(Context& ctx, Job job, FftType type, const fft::Operand& input, const fft::Operand& output,
                std::span<const std::size_t> axes, FftNorm norm);

  detail::HandleRack rack_;
};

}  // namespace sluice
