#include <algorithm>

#include "scale.hpp"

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

template <class Real, int Parts>
void launch(cudaStream_t stream, void* data, const Side& side, double factor) {
  Axes axes{};
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < Side::axes; ++axis) {
    axes.counts[axis] = side.counts[axis];
    axes.steps[axis] = side.steps[axis];
    count *= axes.counts[axis];
  }
  axes.packed = count == side.size;
  const auto blocks = static_cast<unsigned>(std::min((count + block_size - 1) / block_size, max_blocks));
  scale_points<<<blocks, block_size, 0, stream>>>(static_cast<Point<Real, Parts>*>(data), count, axes,
                                                  static_cast<Real>(factor));
}

}  // namespace

void scale(cudaStream_t stream, void* data, const Side& side, FftPrecision precision, double factor) {
  const auto in_single = side.real ? launch<float, 1> : launch<float, 2>;
  const auto in_double = side.real ? launch<double, 1> : launch<double, 2>;
  (precision == FftPrecision::float32 ? in_single : in_double)(stream, data, side, factor);
}

}  // namespace sluice::fft
