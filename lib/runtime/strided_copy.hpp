// The core's only kernel, for the copies and fills that CUDA has no single call for.
#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

namespace sluice::detail {

/// A copy between two strided arrays, in bytes. Axis 0 is a run of bytes that is contiguous on both sides.
struct StridedCopy {
  static constexpr int max_axes = 5;

  struct Axis {
    std::size_t count;
    std::size_t from_step;
    std::size_t to_step;
  };

  const std::byte* from;
  std::byte* to;
  int axes;
  Axis axis[max_axes];
};

/// The largest value that a fill can carry in the kernel's arguments.
inline constexpr std::size_t max_pattern_bytes = 16;

/// Queues the copy. The stream's device must be current, and able to reach both sides.
void launch_copy(cudaStream_t stream, const StridedCopy& copy);

/// Queues writing the host's `value`, which is as long as the run, to every run of the target.
void launch_fill(cudaStream_t stream, const StridedCopy& target, const void* value);

}  // namespace sluice::detail
