// Solves a heat equation on a rod by conjugate gradients. An iteration is a handful of tiny kernels, so it is
// recorded once and then queued with one call.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include <sluice/kernels/reduce.cuh>
#include <sluice/sluice.hpp>

namespace {

namespace kernels = sluice::kernels;
using Vector = sluice::Buffer<double>;

constexpr std::size_t points = 1000;
constexpr double diagonal = 2.25;  // The matrix has this on its diagonal, and -1 on either side.

__global__ void multiply(const double* in, double* out) {
  for (const std::size_t i : kernels::grid_columns(points))
    out[i] = diagonal * in[i] - (i > 0 ? in[i - 1] : 0) - (i + 1 < points ? in[i + 1] : 0);
}

// The factor stays on the device as two numbers, since a kernel's arguments are fixed when it is recorded.
__global__ void add_scaled(const double* a, double sign, const double* over, const double* under,
                           const double* b, double* out) {
  const double factor = *under == 0 ? 0 : sign * *over / *under;
  for (const std::size_t i : kernels::grid_columns(points)) out[i] = a[i] + factor * b[i];
}

struct Product {
  const double* a;
  const double* b;
  __device__ double operator()(std::size_t /*row*/, std::size_t i) const { return a[i] * b[i]; }
};

Vector dot(sluice::Context& ctx, const Vector& a, const Vector& b) {
  return kernels::reduce_rows(ctx, 1, points, Product{a.data(), b.data()}, 0.0, kernels::Sum{});
}

struct Solver {
  Vector solution;
  Vector residual;
  Vector direction;
  Vector error;  // The residual's squared length.

  void iterate(sluice::Context& ctx) {
    for (const Vector* state : {&solution, &residual, &direction, &error}) ctx.use(*state);
    const dim3 grid = kernels::grid_for(points);
    const auto add = [&](const Vector& a, double sign, const Vector& over, const Vector& under,
                         const Vector& b, Vector& out) {
      add_scaled<<<grid, kernels::block_size, 0, ctx.stream()>>>(a.data(), sign, over.data(), under.data(),
                                                                 b.data(), out.data());
    };
    Vector image = ctx.allocate<double>(points);
    multiply<<<grid, kernels::block_size, 0, ctx.stream()>>>(direction.data(), image.data());
    const Vector curvature = dot(ctx, direction, image);
    add(solution, +1, error, curvature, direction, solution);
    add(residual, -1, error, curvature, image, residual);
    const Vector new_error = dot(ctx, residual, residual);
    add(residual, +1, new_error, error, direction, direction);
    ctx.copy(new_error, error);
  }
};

sluice::HostBuffer<double> solve(sluice::Runtime& runtime, sluice::Context& ctx,
                                 const std::vector<double>& heat) {
  Solver solver{ctx.zeros<double>(points), ctx.upload(heat), ctx.upload(heat), {}};
  solver.error = dot(ctx, solver.residual, solver.residual);

  const sluice::Recording iteration{runtime, [&](sluice::Context& recorded) { solver.iterate(recorded); }};
  for (int i = 0; i < 60; ++i) iteration.replay(ctx);
  return ctx.download(solver.solution);
}

// Gaussian elimination, which shares nothing with the method above.
std::vector<double> solve_on_host(std::vector<double> values) {
  std::vector<double> pivots(points, diagonal);
  for (std::size_t i = 1; i < points; ++i) {
    pivots[i] -= 1 / pivots[i - 1];
    values[i] += values[i - 1] / pivots[i - 1];
  }
  for (std::size_t i = points; i-- > 0;)
    values[i] = (values[i] + (i + 1 < points ? values[i + 1] : 0)) / pivots[i];
  return values;
}

}  // namespace

int main() try {
  std::vector<double> heat(points);
  for (std::size_t i = 0; i < points; ++i) heat[i] = std::sin(0.001 * static_cast<double>(i * i));

  sluice::Runtime runtime;
  const auto solved = runtime.enqueue([&](sluice::Context& ctx) { return solve(runtime, ctx, heat); });
  const sluice::HostBuffer<double>& found = solved.get();

  const std::vector<double> expected = solve_on_host(heat);
  const bool agrees =
      std::ranges::equal(found, expected, [](double a, double b) { return std::abs(a - b) < 1e-9; });
  std::printf("The solution %s the host's to nine places.\n", agrees ? "matches" : "does not match");
  return agrees ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "conjugate-gradient: %s\n", error.what());
  return 1;
}
