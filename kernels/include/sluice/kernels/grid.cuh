#pragma once

#include <algorithm>
#include <cstddef>

#include <cuda_runtime.h>

namespace sluice::kernels {

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned block_size = 256;

/// Blocks of `block_size` threads for a table of `rows` by `columns`, walked with `grid_rows` and
/// `grid_columns`. There are enough to fill a large card; past that, each thread takes several elements.
[[nodiscard]] inline dim3 grid_for(std::size_t columns, std::size_t rows = 1) noexcept {
  constexpr std::size_t most_blocks = 4096;
  const std::size_t down = std::clamp<std::size_t>(rows, 1, most_blocks);
  const std::size_t across =
      std::clamp<std::size_t>((columns + block_size - 1) / block_size, 1, most_blocks / down);
  return {static_cast<unsigned>(across), static_cast<unsigned>(down)};
}

/// The indices `index`, `index + step` and so on below `count`, for a range-based `for` in device code.
struct Strided {
  struct End {};

  std::size_t index;
  std::size_t step;
  std::size_t count;

  __device__ Strided begin() const { return *this; }
  __device__ End end() const { return {}; }
  __device__ std::size_t operator*() const { return index; }
  __device__ void operator++() { index += step; }
  __device__ bool operator!=(End /*end*/) const { return index < count; }
};

/// This thread's share of `count` columns. Neighbouring threads get neighbouring ones, so accesses coalesce.
__device__ inline Strided grid_columns(std::size_t count) {
  return {std::size_t{blockIdx.x} * blockDim.x + threadIdx.x, std::size_t{gridDim.x} * blockDim.x, count};
}

/// This block's share of `count` rows.
__device__ inline Strided grid_rows(std::size_t count) { return {blockIdx.y, gridDim.y, count}; }

}  // namespace sluice::kernels
