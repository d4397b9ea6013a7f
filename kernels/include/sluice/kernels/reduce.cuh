#pragma once

// Reductions use no atomics, so the same input gives the same bits every time. An operation must be
// associative and commutative. The calls that take a Context queue on its stream, never wait, and throw what
// it does.

#include <cstddef>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include <sluice/core/error.hpp>
#include <sluice/kernels/grid.cuh>
#include <sluice/kernels/numbers.cuh>
#include <sluice/runtime/context.hpp>

namespace sluice::kernels {

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

/// The largest value of a row, and where it first occurs.
template <class T>
struct Peak {
  T value;
  std::size_t index;
};

struct HigherPeak {
  template <class T>
  __device__ Peak<T> operator()(Peak<T> a, Peak<T> b) const {
    return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a;
  }
};

/// Combines the values of a full warp, all of whose threads must call. The first thread gets the result.
template <class T, class Operation>
__device__ T warp_reduce(T value, Operation combine) {
  static_assert(std::is_trivially_copyable_v<T>, "values move between threads as words");
  for (unsigned distance = warp_size / 2; distance > 0; distance /= 2) {
    unsigned words[(sizeof(T) + sizeof(unsigned) - 1) / sizeof(unsigned)] = {};
    memcpy(words, &value, sizeof(T));
    for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance);
    T other = value;
    memcpy(&other, words, sizeof(T));
    value = combine(value, other);
  }
  return value;
}

/// Likewise for a one-dimensional block of whole warps.
template <class T, class Operation>
__device__ T block_reduce(T value, T identity, Operation combine) {
  __shared__ T by_warp[warp_size];
  value = warp_reduce(value, combine);
  if (threadIdx.x % warp_size == 0) by_warp[threadIdx.x / warp_size] = value;
  __syncthreads();
  if (threadIdx.x < warp_size) {
    value = warp_reduce(threadIdx.x < blockDim.x / warp_size ? by_warp[threadIdx.x] : identity, combine);
  }
  __syncthreads();  // The next call writes the same shared memory.
  return value;
}

namespace detail {

template <class T>
struct Cell {
  const T* table;
  std::size_t columns;

  __device__ T operator()(std::size_t row, std::size_t column) const { return table[row * columns + column]; }
};

template <class T>
struct Candidate {
  Cell<T> cell;

  __device__ Peak<T> operator()(std::size_t row, std::size_t column) const {
    return {cell(row, column), column};
  }
};

template <class T, class Load, class Operation>
__global__ void reduce_by_block(T* partials, std::size_t rows, std::size_t columns, Load load, T identity,
                                Operation combine) {
  for (const std::size_t row : grid_rows(rows)) {
    T value = identity;
#pragma unroll 4
    for (const std::size_t column : grid_columns(columns)) value = combine(value, load(row, column));
    value = block_reduce(value, identity, combine);
    if (threadIdx.x == 0) partials[row * gridDim.x + blockIdx.x] = value;
  }
}

template <class T>
__global__ void average_power(const T* __restrict__ table, RealOf<T>* __restrict__ means, std::size_t rows,
                              std::size_t columns) {
  for (const std::size_t column : grid_columns(columns)) {
    RealOf<T> sum = 0;
    for (std::size_t row = 0; row < rows; ++row) sum += power(table[row * columns + column]);
    means[column] = sum / static_cast<RealOf<T>>(rows);
  }
}

template <DeviceBuffer B>
std::size_t columns_of(Context& ctx, const B& table, std::size_t rows) {
  ctx.use(table);
  if (rows == 0 || table.size() % rows != 0) {
    throw Error{ErrorKind::invalid_argument, std::to_string(table.size()) + " elements do not make " +
                                                 std::to_string(rows) + " equal rows"};
  }
  return table.size() / rows;
}

}  // namespace detail

/// For each of `rows`, combines `load(row, column)` over `columns`. `load` is copied to the device, and the
/// scope must already hold what it reads.
template <class T, class Load, class Operation>
[[nodiscard]] Buffer<T> reduce_rows(Context& ctx, std::size_t rows, std::size_t columns, Load load,
                                    T identity, Operation combine) {
  // With fewer than this many loads a thread, the shuffles would cost more than the loads.
  constexpr std::size_t loads = 16;
  const dim3 grid = grid_for(columns / loads, rows);
  Buffer<T> partials = ctx.allocate<T>(rows * grid.x);
  detail::reduce_by_block<<<grid, block_size, 0, ctx.stream()>>>(partials.data(), rows, columns, load,
                                                                 identity, combine);
  if (grid.x == 1) return partials;
  Buffer<T> results = ctx.allocate<T>(rows);
  detail::reduce_by_block<<<dim3{1, grid.y}, block_size, 0, ctx.stream()>>>(
      results.data(), rows, grid.x, detail::Cell<T>{partials.data(), grid.x}, identity, combine);
  ctx.recycle(std::move(partials));
  return results;
}

// The tables below are `rows` rows of equal length, one after another; otherwise the call throws Error.

/// The sum of each row.
template <DeviceBuffer B, class T = typename B::value_type>
[[nodiscard]] Buffer<T> sum_rows(Context& ctx, const B& table, std::size_t rows = 1) {
  const std::size_t columns = detail::columns_of(ctx, table, rows);
  return reduce_rows(ctx, rows, columns, detail::Cell<T>{table.data(), columns}, T{}, Sum{});
}

/// The peak of each row. NaNs are passed over; in a row with nothing else, the index is the row's length.
template <DeviceBuffer B, class T = typename B::value_type>
[[nodiscard]] Buffer<Peak<T>> find_peaks(Context& ctx, const B& table, std::size_t rows = 1) {
  using Limits = std::numeric_limits<T>;
  const std::size_t columns = detail::columns_of(ctx, table, rows);
  const Peak<T> none{Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest(), columns};
  return reduce_rows(ctx, rows, columns, detail::Candidate<T>{{table.data(), columns}}, none, HigherPeak{});
}

/// The mean squared magnitude of each column: a power spectrum, if the rows are spectra.
template <DeviceBuffer B, class Real = RealOf<typename B::value_type>>
[[nodiscard]] Buffer<Real> mean_power(Context& ctx, const B& table, std::size_t rows) {
  const std::size_t columns = detail::columns_of(ctx, table, rows);
  Buffer<Real> means = ctx.allocate<Real>(columns);
  detail::average_power<<<grid_for(columns), block_size, 0, ctx.stream()>>>(table.data(), means.data(), rows,
                                                                            columns);
  return means;
}

}  // namespace sluice::kernels
