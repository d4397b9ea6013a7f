#pragma once

// A window is a function of the position in it, from 0 to 1, for the host and the device alike. The calls
// that take a Context queue on its stream, never wait, and throw what it does.

#include <cmath>
#include <cstddef>
#include <numbers>

#include <sluice/core/error.hpp>
#include <sluice/kernels/grid.cuh>
#include <sluice/kernels/numbers.cuh>
#include <sluice/runtime/context.hpp>

namespace sluice::kernels {

struct Hann {
  __host__ __device__ double operator()(double at) const {
    return 0.5 - 0.5 * cos(2 * std::numbers::pi * at);
  }
};

struct Blackman {
  __host__ __device__ double operator()(double at) const {
    const double wave = cos(2 * std::numbers::pi * at);
    return 0.34 - 0.5 * wave + 0.16 * wave * wave;
  }
};

/// Flat, but for half a Hann window at each end. The two together take up `fraction` of it.
struct Tukey {
  double fraction = 0.5;

  __host__ __device__ double operator()(double at) const {
    const double from_edge = fmin(at, 1 - at);
    return 2 * from_edge < fraction ? Hann{}(from_edge / fraction) : 1;
  }
};

/// Sample `index` of the symmetric window of `length` samples, as NumPy's windows are.
template <class Window>
__host__ __device__ double window_sample(Window window, std::size_t index, std::size_t length) {
  return length > 1 ? window(static_cast<double>(index) / static_cast<double>(length - 1)) : 1;
}

namespace detail {

template <class T, class Window>
__global__ void sample_window(T* samples, std::size_t length, Window window) {
  for (const std::size_t i : grid_columns(length))
    samples[i] = static_cast<T>(window_sample(window, i, length));
}

template <class T>
__global__ void cut_segments(const T* __restrict__ signal, const RealOf<T>* __restrict__ window,
                             T* __restrict__ segments, std::size_t count, std::size_t length,
                             std::size_t step) {
  for (const std::size_t i : grid_columns(length)) {
    const RealOf<T> weight = window[i];
    for (const std::size_t segment : grid_rows(count)) {
      segments[segment * length + i] = scaled(signal[segment * step + i], weight);
    }
  }
}

}  // namespace detail

/// All the samples of a symmetric window. Keep them in a Constant.
template <std::floating_point T, class Window>
[[nodiscard]] Buffer<T> make_window(Context& ctx, Window window, std::size_t length) {
  Buffer<T> samples = ctx.allocate<T>(length);
  detail::sample_window<<<grid_for(length), block_size, 0, ctx.stream()>>>(samples.data(), length, window);
  return samples;
}

/// Cuts a real or complex signal into segments as long as `window`, one starting every `step` samples, and
/// gives them multiplied by it, one after another. A tail that fills no segment is left out. By default the
/// segments do not overlap. Throws Error if the window is empty or longer than the signal.
template <DeviceBuffer Signal, DeviceBuffer Window>
[[nodiscard]] auto apply_window(Context& ctx, const Signal& signal, const Window& window,
                                std::size_t step = 0) {
  ctx.use(signal);
  ctx.use(window);
  const std::size_t length = window.size();
  if (length == 0 || length > signal.size()) {
    throw Error{ErrorKind::invalid_argument, "a window of " + std::to_string(length) +
                                                 " samples does not fit a signal of " +
                                                 std::to_string(signal.size())};
  }
  if (step == 0) step = length;
  const std::size_t count = (signal.size() - length) / step + 1;
  auto segments = ctx.allocate<typename Signal::value_type>(count * length);
  detail::cut_segments<<<grid_for(length, count), block_size, 0, ctx.stream()>>>(
      signal.data(), window.data(), segments.data(), count, length, step);
  return segments;
}

}  // namespace sluice::kernels
