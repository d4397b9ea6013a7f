// The FFT plan pool, and the headers of device code.
#include <cmath>
#include <complex>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/kernels/reduce.cuh>
#include <sluice/kernels/window.cuh>

#include "harness.hpp"

namespace released {
namespace {

namespace kernels = sluice::kernels;
using sluice::FftNorm;
using sluice::FftShape;
using sluice::FftType;
using Floats = std::vector<float>;

/// Whether a scope's buffer holds these values, read as real numbers.
template <class Real = float, class Function>
bool gives(sluice::Runtime& runtime, const Floats& expected, Function function) {
  const auto result = runtime.enqueue([&](Context& ctx) { return ctx.download(function(ctx)); });
  if (result.get().size_bytes() != expected.size() * sizeof(Real)) return false;
  const auto* values = reinterpret_cast<const Real*>(result.get().data());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!(std::abs(values[i] - expected[i]) < 1e-4)) return false;
  }
  return true;
}

const Floats ramp{1, 2, 3, 4};
const Floats half_spectrum{10, 0, -2, 2, -2, 0};
const Floats full_spectrum{10, 0, -2, 2, -2, 0, -2, -2};
const std::vector<float2> complex_ramp{{1, 0}, {2, 0}, {3, 0}, {4, 0}};

CASE(packed_transforms_follow_numpy) {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime,
                            sluice::FftPlanPoolOptions{.max_idle_plans = 4, .max_idle_bytes = 1 << 20}};
  EXPECT(gives(runtime, half_spectrum, [&](Context& ctx) { return plans.forward(ctx, ctx.upload(ramp)); }));
  EXPECT(gives<double>(runtime, full_spectrum, [&](Context& ctx) {
    return plans.forward(ctx, ctx.upload(std::vector<std::complex<double>>{1, 2, 3, 4}));
  }));
  EXPECT(gives(runtime, {1, 0, 2, 0, 3, 0, 4, 0}, [&](Context& ctx) {
    const sluice::FftOptions options{.extents = {2, 2}, .batch = 1, .norm = FftNorm::ortho};
    return plans.inverse(ctx, plans.forward(ctx, ctx.upload(complex_ramp), options), options);
  }));
  EXPECT(gives(runtime, {1.5, 0, -0.5, 0, 3.5, 0, -0.5, 0}, [&](Context& ctx) {
    return plans.forward(ctx, ctx.upload(ramp), {.batch = 2, .norm = FftNorm::forward});
  }));
  EXPECT(gives(runtime, ramp,
               [&](Context& ctx) { return plans.inverse_real(ctx, plans.forward(ctx, ctx.upload(ramp))); }));
  EXPECT(gives(runtime, half_spectrum, [&](Context& ctx) {
    sluice::Buffer<float2> spectrum = plans.forward(ctx, ctx.upload(ramp));
    static_cast<void>(plans.inverse_real(ctx, spectrum, {.norm = FftNorm::backward}));
    return spectrum;
  }));
}

CASE(a_shape_describes_any_layout) {
  const std::vector<std::int64_t> lengths{2, 3};
  const sluice::FftExtents extents{std::span{lengths}};
  EXPECT(extents == sluice::FftExtents{2, 3} && extents.rank() == 2 && extents[1] == 3);
  EXPECT(sluice::FftExtents::max_rank >= 3);

  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  const FftShape strided{.extents = 4,
                         .batch = 1,
                         .type = FftType::r2c,
                         .precision = sluice::FftPrecision::float32,
                         .in_place = false,
                         .input = sluice::FftLayout{.embedding = 4, .stride = 2, .distance = 8},
                         .output = {}};
  EXPECT(strided.input_size() <= 8 && strided.output_size() == 3);
  EXPECT(strided != FftShape{.extents = 4, .precision = sluice::FftPrecision::float64});
  EXPECT(gives(runtime, ramp, [&](Context& ctx) {
    auto spectrum = ctx.allocate<float2>(3);
    auto signal = ctx.allocate<float>(4);
    plans.forward(ctx, strided, ctx.upload(Floats{1, 9, 2, 9, 3, 9, 4, 9}), spectrum);
    plans.inverse(ctx, {.extents = 4, .type = FftType::c2r}, spectrum, signal, FftNorm::backward);
    return signal;
  }));
  EXPECT(gives(runtime, {4, 0, 8, 0, 12, 0, 16, 0}, [&](Context& ctx) {
    const FftShape shape{.extents = 4, .type = FftType::c2c, .in_place = true};
    auto data = ctx.upload(complex_ramp);
    plans.forward(ctx, shape, data);
    plans.inverse(ctx, shape, data, FftNorm::forward);
    return data;
  }));
}

CASE(a_lease_lends_a_warm_plan_to_the_application) {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  const FftShape shape{.extents = 4, .in_place = true};
  plans.warm_up(shape, 1);
  EXPECT(gives(runtime, full_spectrum, [&](Context& ctx) {
    auto data = ctx.upload(complex_ramp);
    const sluice::FftLease lease = plans.lease(ctx, shape);
    EXPECT(cufftExecC2C(lease.handle(), data.data(), data.data(), CUFFT_FORWARD) == CUFFT_SUCCESS);
    return data;
  }));
  runtime.drain();
  EXPECT(plans.stats().misses == 1);
  plans.trim();
  EXPECT(plans.stats().idle == 0);
}

CASE(the_library_reuses_no_buffer_that_its_caller_dropped_in_the_same_scope) {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  EXPECT(gives(runtime, ramp, [&](Context& ctx) {
    const float* dropped = ctx.upload(ramp).data();
    const auto spectrum = plans.forward(ctx, ctx.zeros<float>(4));
    for (int i = 0; i < 3; ++i) static_cast<void>(kernels::sum_rows(ctx, plans.inverse_real(ctx, spectrum)));
    auto copy = ctx.allocate<float>(4);
    sluice::check(cudaMemcpyAsync(copy.data(), dropped, copy.size_bytes(), cudaMemcpyDefault, ctx.stream()),
                  "a copy");
    return copy;
  }));
}

static_assert(kernels::ComplexPair<double2> && std::is_same_v<kernels::RealOf<float2>, float>);

__global__ void number_cells(float* table, std::size_t rows, std::size_t columns) {
  const kernels::Strided own_rows = kernels::grid_rows(rows);
  for (const std::size_t row : own_rows) {
    for (const std::size_t column : kernels::grid_columns(columns)) {
      table[(row * columns) + column] = static_cast<float>((10 * row) + column);
    }
  }
}

__global__ void count_threads(float* counts) {
  const float in_warp = kernels::warp_reduce(1.0F, kernels::Sum{});
  const kernels::Peak<float> own{static_cast<float>(threadIdx.x), threadIdx.x};
  const auto highest = kernels::block_reduce(own, kernels::Peak<float>{-1, 0}, kernels::HigherPeak{});
  if (threadIdx.x != 0) return;
  counts[0] = in_warp;
  counts[1] = highest.value + 1;
}

struct RowNumber {
  __device__ float operator()(std::size_t row, std::size_t /*column*/) const {
    return static_cast<float>(row);
  }
};

sluice::Buffer<float> numbered_table(Context& ctx) {
  auto table = ctx.allocate<float>(6);
  number_cells<<<kernels::grid_for(3, 2), kernels::block_size, 0, ctx.stream()>>>(table.data(), 2, 3);
  return table;
}

CASE(reductions_work_on_rows_blocks_and_warps) {
  sluice::Runtime runtime;
  EXPECT(
      gives(runtime, {3, 33}, [](Context& ctx) { return kernels::sum_rows(ctx, numbered_table(ctx), 2); }));
  EXPECT(gives(runtime, {50, 61, 74},
               [](Context& ctx) { return kernels::mean_power(ctx, numbered_table(ctx), 2); }));
  EXPECT(gives(runtime, {0, 10000}, [](Context& ctx) {
    return kernels::reduce_rows(ctx, 2, 10000, RowNumber{}, 0.0F, kernels::Sum{});
  }));
  EXPECT(gives(runtime, {kernels::warp_size, kernels::block_size}, [](Context& ctx) {
    auto counts = ctx.allocate<float>(2);
    count_threads<<<1, kernels::block_size, 0, ctx.stream()>>>(counts.data());
    return counts;
  }));
  const auto peaks = runtime.enqueue(
      [](Context& ctx) { return ctx.download(kernels::find_peaks(ctx, numbered_table(ctx))); });
  EXPECT(peaks.get()[0].value == 12 && peaks.get()[0].index == 5);
}

CASE(windows_are_symmetric_and_cut_a_signal_into_segments) {
  EXPECT(kernels::power(float2{3, 4}) == 25 && kernels::power(3.0) == 9);
  EXPECT(kernels::scaled(float2{3, 4}, 2).y == 8 && kernels::scaled(3.0, 2.0) == 6);
  EXPECT(std::abs(kernels::window_sample(kernels::Blackman{}, 1, 5) - 0.34) < 1e-12);
  EXPECT(kernels::Tukey{.fraction = 0.25}(0.2) == 1);
  sluice::Runtime runtime;
  EXPECT(gives(runtime, {0, 2, 0, 0, 3, 0}, [](Context& ctx) {
    return kernels::apply_window(ctx, ctx.upload(ramp), kernels::make_window<float>(ctx, kernels::Hann{}, 3),
                                 1);
  }));
}

}  // namespace
}  // namespace released
