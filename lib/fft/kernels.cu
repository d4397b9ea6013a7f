#include <algorithm>
#include <functional>
#include <numeric>

#include <sluice/runtime/detail/transfers.hpp>

#include "kernels.hpp"

namespace sluice::fft {
namespace {

constexpr unsigned block_size = 256;
constexpr std::size_t max_blocks = 2048;

struct Axes {
  std::size_t counts[Side::axes];
  std::size_t steps[Side::axes];
  bool packed;
};

template <class Real, int Parts>
struct alignas(Parts * sizeof(Real)) Point {
  Real parts[Parts];
};

template <class Real, int Parts>
__global__ void scale_points(Point<Real, Parts>* data, std::size_t count, Axes axes, Real factor) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count;
       index += threads) {
    std::size_t offset = index;
    if (!axes.packed) {
      offset = 0;
      std::size_t rest = index;
#pragma unroll
      for (int axis = Side::axes - 1; axis >= 0; --axis) {
        offset += rest % axes.counts[axis] * axes.steps[axis];
        rest /= axes.counts[axis];
      }
    }
    Point<Real, Parts> point = data[offset];
    for (Real& part : point.parts) part *= factor;
    data[offset] = point;
  }
}

// Only the first bin of a row, and the last if the length is even, has its mirror image in the half spectrum:
// in the same column of the opposite row. One thread takes each such pair.
template <class Real>
__global__ void mirror_edges(Point<Real, 2>* data, std::size_t count, Axes edges) {
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count;
       index += threads) {
    std::size_t offset = 0;
    std::size_t mirror = 0;
    std::size_t rest = index;
#pragma unroll
    for (int axis = Side::axes - 1; axis >= 0; --axis) {
      const std::size_t at = rest % edges.counts[axis];
      const bool reflects = at != 0 && axis != 0 && axis != Side::axes - 1;
      offset += at * edges.steps[axis];
      mirror += (reflects ? edges.counts[axis] - at : at) * edges.steps[axis];
      rest /= edges.counts[axis];
    }
    if (offset > mirror) continue;
    const Point<Real, 2> one = data[offset];
    const Point<Real, 2> other = data[mirror];
    const Real real = one.parts[0] / 2 + other.parts[0] / 2;
    const Real imaginary = offset == mirror ? 0 : one.parts[1] / 2 - other.parts[1] / 2;
    data[mirror] = {{real, -imaginary}};
    data[offset] = {{real, imaginary}};
  }
}

Axes axes_of(const Side& side) {
  Axes axes{};
  std::copy(side.counts.begin(), side.counts.end(), axes.counts);
  std::copy(side.steps.begin(), side.steps.end(), axes.steps);
  return axes;
}

std::size_t count_of(const Axes& axes) {
  return std::accumulate(axes.counts, axes.counts + Side::axes, std::size_t{1}, std::multiplies{});
}

unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>(std::min((count + block_size - 1) / block_size, max_blocks));
}

template <class Real, int Parts>
void scale_as(cudaStream_t stream, void* data, const Side& side, double factor) {
  Axes axes = axes_of(side);
  const std::size_t count = count_of(axes);
  axes.packed = count == side.size;
  scale_points<<<blocks_for(count), block_size, 0, stream>>>(static_cast<Point<Real, Parts>*>(data), count,
                                                             axes, static_cast<Real>(factor));
}

template <class Real>
void make_hermitian_as(cudaStream_t stream, void* data, const Geometry& geometry) {
  constexpr std::size_t row = Side::axes - 1;
  Axes edges = axes_of(geometry.input);
  edges.steps[row] *= edges.counts[row] - 1;
  edges.counts[row] = geometry.output.counts[row] % 2 == 0 ? 2 : 1;
  const std::size_t count = count_of(edges);
  mirror_edges<<<blocks_for(count), block_size, 0, stream>>>(static_cast<Point<Real, 2>*>(data), count,
                                                             edges);
}

template <class Real>
cudaError_t load_as(FftType type) noexcept {
  cudaFuncAttributes unused{};
  if (type != FftType::c2r) return cudaFuncGetAttributes(&unused, scale_points<Real, 2>);
  const cudaError_t error = cudaFuncGetAttributes(&unused, scale_points<Real, 1>);
  return error != cudaSuccess ? error : cudaFuncGetAttributes(&unused, mirror_edges<Real>);
}

}  // namespace

cudaError_t load_kernels(const FftShape& shape) noexcept {
  if (const cudaError_t error = detail::load_copy_kernel(); error != cudaSuccess) return error;
  return (shape.precision == FftPrecision::float32 ? load_as<float> : load_as<double>)(shape.type);
}

void scale(cudaStream_t stream, void* data, const Side& side, FftPrecision precision, double factor) {
  const auto in_single = side.real ? scale_as<float, 1> : scale_as<float, 2>;
  const auto in_double = side.real ? scale_as<double, 1> : scale_as<double, 2>;
  (precision == FftPrecision::float32 ? in_single : in_double)(stream, data, side, factor);
}

void make_hermitian(cudaStream_t stream, void* data, const Geometry& geometry, FftPrecision precision) {
  const auto launch =
      precision == FftPrecision::float32 ? make_hermitian_as<float> : make_hermitian_as<double>;
  launch(stream, data, geometry);
}

}  // namespace sluice::fft
