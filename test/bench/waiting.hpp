#pragma once

#include <cstddef>
#include <functional>

#include <cuda_runtime_api.h>

namespace bench {

/// Stands for device work whose end the host chooses.
struct Gate {
  std::function<void(cudaStream_t)> shut;
  std::function<void()> open;
};

/// Prints wake-up latency and CPU use for each way of waiting. Throws if a future is ready too soon.
void compare_waiting(const Gate& gate, std::size_t samples);

}  // namespace bench
