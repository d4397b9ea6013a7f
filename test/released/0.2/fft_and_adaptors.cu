// Transforms of views, and the adaptors that need nvcc.
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

#include <thrust/for_each.h>

#include <sluice/fft.hpp>
#include <sluice/mdspan.hpp>
#include <sluice/thrust.hpp>

#include "../0.1/harness.hpp"

namespace released {
namespace {

using sluice::Shape;
using Floats = std::vector<float>;

/// Whether the buffer or the array that a scope returns holds these values, read as real numbers.
template <class Function>
bool holds(sluice::Runtime& runtime, const Floats& expected, Function function) {
  const auto result = runtime.enqueue([&](Context& ctx) { return ctx.download(function(ctx)); });
  if (result.get().size() * sizeof *result.get().data() != expected.size() * sizeof(float)) return false;
  const auto* values = reinterpret_cast<const float*>(result.get().data());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(values[i] - expected[i]) < 1e-4)) return false;
  }
  return true;
}

sluice::Array<float, 2> square(Context& ctx) {
  return sluice::as_array(ctx.upload(Floats{1, 2, 3, 4}), Shape{2, 2});
}

CASE(arrays_are_transformed_along_any_axes) {
  const std::array<std::int64_t, sluice::FftAxes::max_size> listed{0, -1};
  const sluice::FftAxes both{std::span{listed}.first(2)};
  EXPECT(both.size() == 2 && both[1] == -1);
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  EXPECT(holds(runtime, {4, 0, 6, 0, -2, 0, -2, 0},
               [&](Context& ctx) { return plans.forward(ctx, square(ctx), {.axes = 0}); }));
  EXPECT(holds(runtime, {1, 2, 3, 4}, [&](Context& ctx) {
    const sluice::FftArrayOptions options{.axes = both, .length = 2, .norm = sluice::FftNorm::ortho};
    const auto spectrum = plans.forward(ctx, square(ctx), {.norm = options.norm});
    return plans.inverse_real(ctx, plans.inverse(ctx, plans.forward(ctx, spectrum)), options);
  }));
  EXPECT(holds(runtime, {1, 3, 2, 4}, [&](Context& ctx) {
    auto image = square(ctx);
    auto spectrum = ctx.allocate<float2>(Shape{2, 2});
    plans.forward(ctx, image, spectrum, {.axes = {0, 1}});
    plans.forward(ctx, spectrum, spectrum);
    plans.inverse(ctx, spectrum, spectrum);
    plans.inverse_real(ctx, spectrum, image.transposed({1, 0}));
    return image;
  }));
}

CASE(a_slice_is_transformed_in_place) {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  EXPECT(holds(runtime, {1, 0, 5, 0, -1, 0}, [&](Context& ctx) {
    auto values = ctx.upload(std::vector<float2>{{1, 0}, {2, 0}, {3, 0}});
    plans.forward(ctx, sluice::FftShape{.extents = 2, .in_place = true}, values.slice(1, 2));
    return values;
  }));
}

__global__ void copy_row(sluice::Mdspan<const float, 2> from, cuda::std::span<float> to) {
  to[threadIdx.x] = from(1, threadIdx.x);
}

struct Double {
  __device__ void operator()(float& value) const { value *= 2; }
};

CASE(kernels_take_spans_and_thrust_takes_the_scopes_stream) {
  sluice::Runtime runtime;
  EXPECT(holds(runtime, {4, 8}, [](Context& ctx) {
    const auto image = square(ctx);
    auto row = ctx.allocate<float>(2);
    copy_row<<<1, 2, 0, ctx.stream()>>>(sluice::mdspan_of(image.transposed({1, 0})), sluice::span_of(row));
    thrust::for_each(sluice::thrust_policy(ctx), row.data(), row.data() + row.size(), Double{});
    return row;
  }));
}

}  // namespace
}  // namespace released
