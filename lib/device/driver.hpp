#pragma once

#include <string>

#include <cuda_runtime_api.h>

#include "core/this_thread.hpp"

namespace sluice::detail {

struct DeviceCount {
  int count = 0;
  std::string why_none;
};

/// Starts CUDA, with no context, and arms all that depends on it: the exit and fork watch, and CudaSection,
/// which does nothing until a device has been seen.
DeviceCount start_cuda();

/// Most runtime calls give a thread that has no context one on device 0, which we may not have been asked to
/// use. This gives it one on `device` instead. On a thread that is not ours, call it inside a CudaSection.
inline cudaError_t ensure_context(int device) noexcept {
  if (this_thread.has_context) return cudaSuccess;
  const cudaError_t error = cudaSetDevice(device);
  this_thread.has_context = error == cudaSuccess;
  return error;
}

}  // namespace sluice::detail
