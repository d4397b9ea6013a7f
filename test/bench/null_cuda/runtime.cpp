// One device of compute capability 8.0, whose kernels have no parameters.

#include <utility>

#include <cuda_runtime_api.h>

#include "counters.hpp"

using null_cuda::count;

namespace {

char any_handle;
[[gnu::tls_model("initial-exec")]] thread_local constinit void* current_context = nullptr;
[[gnu::tls_model("initial-exec")]] thread_local constinit auto capture_mode = cudaStreamCaptureModeGlobal;

int get_context(void** context) {
  *context = current_context;
  return count<int>("cuCtxGetCurrent");
}

int set_context(void* context) {
  current_context = context;
  return count<int>("cuCtxSetCurrent");
}

}  // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* found) {
  const std::string_view name = symbol;
  *function = nullptr;
  if (name == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(get_context);
  if (name == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(set_context);
  if (found != nullptr) {
    *found = *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  }
  return count<cudaError_t>("cudaGetDriverEntryPointByVersion");
}

cudaError_t cudaGetDeviceCount(int* devices) {
  *devices = 1;
  return count<cudaError_t>("cudaGetDeviceCount");
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return count<cudaError_t>("cudaGetDevice");
}

cudaError_t cudaSetDevice(int /*device*/) {
  current_context = &any_handle;
  return count<cudaError_t>("cudaSetDevice");
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 8 : 0;
  return count<cudaError_t>("cudaDeviceGetAttribute");
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  *lowest = *highest = 0;
  return count<cudaError_t>("cudaDeviceGetStreamPriorityRange");
}

cudaError_t cudaGetLastError() { return count<cudaError_t>("cudaGetLastError"); }

cudaError_t cudaPeekAtLastError() { return count<cudaError_t>("cudaPeekAtLastError"); }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return count<cudaError_t>("cudaThreadExchangeStreamCaptureMode");
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* /*code*/, cudaJitOption* /*jit_options*/,
                                void** /*jit_values*/, unsigned /*jit_count*/, cudaLibraryOption* /*options*/,
                                void** /*values*/, unsigned /*option_count*/) {
  *library = reinterpret_cast<cudaLibrary_t>(&any_handle);
  return count<cudaError_t>("cudaLibraryLoadData");
}

cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) { return count<cudaError_t>("cudaLibraryUnload"); }

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t /*library*/, const char* /*name*/) {
  *kernel = reinterpret_cast<cudaKernel_t>(&any_handle);
  return count<cudaError_t>("cudaLibraryGetKernel");
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* /*kernel*/) {
  *attributes = {};
  return count<cudaError_t>("cudaFuncGetAttributes");
}

cudaError_t cudaFuncGetParamInfo(const void* /*kernel*/, std::size_t /*index*/, std::size_t* /*offset*/,
                                 std::size_t* /*size*/) {
  count<cudaError_t>("cudaFuncGetParamInfo");
  return cudaErrorInvalidValue;
}
