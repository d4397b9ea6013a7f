#pragma once

#include <string>

namespace sluice::detail {

struct DeviceCount {
  int count = 0;
  std::string why_none;
};

/// Starts CUDA, with no context, and arms all that depends on it: the exit and fork watch, and CudaSection,
/// which does nothing until a device has been seen.
DeviceCount start_cuda();

}  // namespace sluice::detail
