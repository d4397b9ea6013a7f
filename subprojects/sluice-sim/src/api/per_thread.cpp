// The names that code built with `--default-stream per-thread` calls. In them, stream 0 is the thread's own.
#include <tuple>

#include "api/call.hpp"
#include "api/edge_data.hpp"

namespace sluice::sim {
namespace {

template <class... Parameters>
cudaError_t with_own_stream(cudaError_t (*function)(Parameters...),
                            std::type_identity_t<Parameters>... arguments) {
  this_thread().null_is_own_stream = true;
  const cudaError_t result = function(arguments...);
  this_thread().null_is_own_stream = false;
  return result;
}

template <std::size_t Index, class... Parameters>
auto parameter(cudaError_t (*)(Parameters...)) -> std::tuple_element_t<Index, std::tuple<Parameters...>>;

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PARAMETER(name, i) decltype(parameter<i>(&name)) a##i
#define PARAMETERS_1(name) PARAMETER(name, 0)
#define PARAMETERS_2(name) PARAMETERS_1(name), PARAMETER(name, 1)
#define PARAMETERS_3(name) PARAMETERS_2(name), PARAMETER(name, 2)
#define PARAMETERS_4(name) PARAMETERS_3(name), PARAMETER(name, 3)
#define PARAMETERS_5(name) PARAMETERS_4(name), PARAMETER(name, 4)
#define PARAMETERS_6(name) PARAMETERS_5(name), PARAMETER(name, 5)
#define PARAMETERS_7(name) PARAMETERS_6(name), PARAMETER(name, 6)
#define PARAMETERS_8(name) PARAMETERS_7(name), PARAMETER(name, 7)
#define ARGUMENTS_1 a0
#define ARGUMENTS_2 ARGUMENTS_1, a1
#define ARGUMENTS_3 ARGUMENTS_2, a2
#define ARGUMENTS_4 ARGUMENTS_3, a3
#define ARGUMENTS_5 ARGUMENTS_4, a4
#define ARGUMENTS_6 ARGUMENTS_5, a5
#define ARGUMENTS_7 ARGUMENTS_6, a6
#define ARGUMENTS_8 ARGUMENTS_7, a7
#define PER_THREAD(name, suffix, arity) \
  cudaError_t name##_##suffix(PARAMETERS_##arity(name)) { return with_own_stream(&name, ARGUMENTS_##arity); }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void**, size_t, cudaStream_t);

PER_THREAD(__cudaLaunchKernel, ptsz, 6)
PER_THREAD(cudaEventRecord, ptsz, 2)
PER_THREAD(cudaEventRecordWithFlags, ptsz, 3)
PER_THREAD(cudaFreeAsync, ptsz, 2)
PER_THREAD(cudaGetDriverEntryPointByVersion, ptsz, 5)
PER_THREAD(cudaGraphInstantiateWithParams, ptsz, 3)
PER_THREAD(cudaGraphLaunch, ptsz, 2)
PER_THREAD(cudaGraphUpload, ptsz, 2)
PER_THREAD(cudaLaunchCooperativeKernel, ptsz, 6)
PER_THREAD(cudaLaunchHostFunc, ptsz, 3)
PER_THREAD(cudaLaunchKernel, ptsz, 6)
PER_THREAD(cudaLaunchKernelExC, ptsz, 3)
PER_THREAD(cudaMallocAsync, ptsz, 3)
PER_THREAD(cudaMallocFromPoolAsync, ptsz, 4)
PER_THREAD(cudaMemcpy, ptds, 4)
PER_THREAD(cudaMemcpy2D, ptds, 7)
PER_THREAD(cudaMemcpy2DAsync, ptsz, 8)
PER_THREAD(cudaMemcpy3D, ptds, 1)
PER_THREAD(cudaMemcpy3DAsync, ptsz, 2)
PER_THREAD(cudaMemcpy3DPeer, ptds, 1)
PER_THREAD(cudaMemcpy3DPeerAsync, ptsz, 2)
PER_THREAD(cudaMemcpyAsync, ptsz, 5)
PER_THREAD(cudaMemcpyFromSymbol, ptds, 5)
PER_THREAD(cudaMemcpyFromSymbolAsync, ptsz, 6)
PER_THREAD(cudaMemcpyToSymbol, ptds, 5)
PER_THREAD(cudaMemcpyToSymbolAsync, ptsz, 6)
PER_THREAD(cudaMemset, ptds, 3)
PER_THREAD(cudaMemset2D, ptds, 5)
PER_THREAD(cudaMemset2DAsync, ptsz, 6)
PER_THREAD(cudaMemset3D, ptds, 3)
PER_THREAD(cudaMemset3DAsync, ptsz, 4)
PER_THREAD(cudaMemsetAsync, ptsz, 4)
PER_THREAD(cudaStreamAddCallback, ptsz, 4)
PER_THREAD(cudaStreamAttachMemAsync, ptsz, 4)
PER_THREAD(cudaStreamBeginCapture, ptsz, 2)
PER_THREAD(cudaStreamBeginCaptureToGraph, ptsz, 6)
PER_THREAD(cudaStreamEndCapture, ptsz, 2)
PER_THREAD(cudaStreamGetCaptureInfo_v2, ptsz, 6)
PER_THREAD(cudaStreamGetCaptureInfo_v3, ptsz, 7)
PER_THREAD(cudaStreamGetDevice, ptsz, 2)
PER_THREAD(cudaStreamGetFlags, ptsz, 2)
PER_THREAD(cudaStreamGetId, ptsz, 2)
PER_THREAD(cudaStreamGetPriority, ptsz, 2)
PER_THREAD(cudaStreamIsCapturing, ptsz, 2)
PER_THREAD(cudaStreamQuery, ptsz, 1)
PER_THREAD(cudaStreamSynchronize, ptsz, 1)
PER_THREAD(cudaStreamUpdateCaptureDependencies_v2, ptsz, 5)
PER_THREAD(cudaStreamWaitEvent, ptsz, 3)
#if CUDART_VERSION >= 13000
PER_THREAD(cudaMemPrefetchAsync, ptsz, 5)
PER_THREAD(cudaStreamGetCaptureInfo, ptsz, 7)
PER_THREAD(cudaStreamUpdateCaptureDependencies, ptsz, 5)
#else
PER_THREAD(cudaMemPrefetchAsync, ptsz, 4)
PER_THREAD(cudaStreamUpdateCaptureDependencies, ptsz, 4)
#endif

}  // extern "C"
}  // namespace sluice::sim
