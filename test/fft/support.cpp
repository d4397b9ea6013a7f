#include "fft/support.hpp"

#include <cmath>
#include <cstdlib>
#include <new>
#include <numbers>

#include <fmt/core.h>

namespace fft_test {
namespace {

using sluice::FftNorm;
using sluice::FftShape;
using sluice::FftType;

thread_local std::uint64_t allocation_count = 0;
constexpr double untouched = 12345;

struct Point {
  std::size_t transform;
  std::vector<std::int64_t> at;
  std::size_t offset;
};

// Follows cuFFT's formula, and not the library's arithmetic.
std::vector<Point> points_of(const FftShape& shape, const sluice::FftLayout& layout, bool real) {
  const std::size_t rank = shape.extents.rank();
  std::vector<std::int64_t> counts(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) counts[axis] = shape.extents[axis];
  const std::int64_t bins = counts.back() / 2 + 1;
  if (!real && shape.type != FftType::c2c) counts.back() = bins;
  std::vector<std::int64_t> embedding = counts;
  if (real && shape.in_place) embedding.back() = 2 * bins;
  for (std::size_t axis = 0; axis < layout.embedding.rank(); ++axis) embedding[axis] = layout.embedding[axis];
  std::size_t distance = layout.stride;
  for (const std::int64_t length : embedding) distance *= length;
  if (layout.distance != 0) distance = layout.distance;

  std::vector<Point> points;
  for (std::size_t transform = 0; transform < shape.batch; ++transform) {
    for (std::vector<std::int64_t> at(rank); at.front() < counts.front();) {
      std::size_t index = 0;
      for (std::size_t axis = 0; axis < rank; ++axis) index = index * embedding[axis] + at[axis];
      points.push_back({transform, at, transform * distance + index * layout.stride});
      std::size_t axis = rank - 1;
      while (++at[axis] == counts[axis] && axis > 0) at[axis--] = 0;
    }
  }
  return points;
}

std::vector<Complex> dft(const FftShape& shape, const std::vector<Point>& from,
                         const std::vector<Complex>& values, const std::vector<Point>& to, double sign) {
  std::vector<Complex> sums(to.size());
  for (std::size_t k = 0; k < to.size(); ++k) {
    for (std::size_t j = 0; j < from.size(); ++j) {
      if (from[j].transform != to[k].transform) continue;
      double turns = 0;
      for (std::size_t axis = 0; axis < shape.extents.rank(); ++axis) {
        turns += static_cast<double>(from[j].at[axis] * to[k].at[axis]) / shape.extents[axis];
      }
      sums[k] += values[j] * std::polar(1.0, sign * 2 * std::numbers::pi * turns);
    }
  }
  return sums;
}

template <class In, class Out>
std::string compare(sluice::Runtime& runtime, sluice::FftPlanPool& plans, const FftShape& shape,
                    std::mt19937_64& random, const sluice::ScopeOptions& options) {
  constexpr bool real_in = std::is_floating_point_v<In>;
  constexpr bool real_out = std::is_floating_point_v<Out>;
  const bool forward = real_in || (!real_out && random() % 2 == 0);
  const auto norm = static_cast<FftNorm>(random() % 3);
  const std::vector<Point> from = points_of(shape, shape.input, real_in);
  const std::vector<Point> to = points_of(shape, shape.output, real_out);
  const double points = static_cast<double>((real_out ? to : from).size()) / shape.batch;

  // The input of a C2R transform must be the spectrum of something real.
  std::normal_distribution<double> normal;
  std::vector<Complex> drawn((real_out ? to : from).size());
  for (Complex& value : drawn) value = {normal(random), real_in || real_out ? 0 : normal(random)};
  const std::vector<Complex> values = real_out ? dft(shape, to, drawn, from, -1) : drawn;
  const std::vector<Complex> expected = real_out ? drawn : dft(shape, from, drawn, to, forward ? -1 : 1);
  const double divisor = norm == FftNorm::ortho                  ? std::sqrt(points)
                         : (norm == FftNorm::forward) == forward ? points
                                                                 : 1;
  const double factor = (real_out ? points : 1) / divisor;

  std::vector<In> input(shape.input_size(), In(untouched));
  for (std::size_t j = 0; j < from.size(); ++j) {
    if constexpr (real_in) {
      input.at(from[j].offset) = static_cast<In>(values[j].real());
    } else {
      input.at(from[j].offset) = In(values[j]);
    }
  }
  const auto future = runtime.enqueue(options, [&](sluice::Context& ctx) {
    sluice::Buffer<In> in = ctx.upload(input);
    sluice::Buffer<Out> out = ctx.upload(std::vector<Out>(shape.output_size(), Out(untouched)));
    if (shape.in_place) {
      forward ? plans.forward(ctx, shape, in, norm) : plans.inverse(ctx, shape, in, norm);
    } else if (forward) {
      plans.forward(ctx, shape, in, out, norm);
    } else if constexpr (!real_in) {
      plans.inverse(ctx, shape, in, out, norm);
    }
    return std::pair{ctx.download(in), ctx.download(out)};
  });
  if (const auto error = error_of(future)) return error->what();
  const auto& [in, out] = future.get();

  const Out* const output = shape.in_place ? reinterpret_cast<const Out*>(in.data()) : out.data();
  const double tolerance =
      (shape.precision == sluice::FftPrecision::float32 ? 1e-5 : 1e-12) * points / divisor;
  for (std::size_t k = 0; k < to.size(); ++k) {
    const double error = std::abs(Complex(output[to[k].offset]) - expected[k] * factor);
    if (!(error <= tolerance)) return fmt::format("element {} is off by {}", to[k].offset, error);
  }
  if (shape.in_place) return {};
  if (!std::equal(input.begin(), input.end(), in.begin())) return "the input has changed";
  const auto gaps = static_cast<std::size_t>(std::count(out.begin(), out.end(), Out(untouched)));
  return gaps + to.size() == out.size() ? "" : "a gap in the output was written";
}

template <class Real>
auto comparer(FftType type) {
  using Pair = std::complex<Real>;
  if (type == FftType::c2c) return &compare<Pair, Pair>;
  return type == FftType::r2c ? &compare<Real, Pair> : &compare<Pair, Real>;
}

}  // namespace

std::string compare_with_dft(sluice::Runtime& runtime, sluice::FftPlanPool& plans, const FftShape& shape,
                             std::mt19937_64& random, const sluice::ScopeOptions& options) {
  const bool single = shape.precision == sluice::FftPrecision::float32;
  return (single ? comparer<float>(shape.type) : comparer<double>(shape.type))(runtime, plans, shape, random,
                                                                               options);
}

std::uint64_t allocations() noexcept { return allocation_count; }

}  // namespace fft_test

[[gnu::noinline]] void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++fft_test::allocation_count;
  return std::malloc(bytes == 0 ? 1 : bytes);
}
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  if (void* const memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
