// The adaptors to DLPack and cuBLAS. The build defines a macro for each of those whose header it has found.
#include <vector>

#include "../0.1/harness.hpp"

#ifdef RELEASED_WITH_DLPACK
#include <sluice/dlpack.hpp>

namespace released {
namespace {

CASE(an_array_goes_through_dlpack_with_no_copy) {
  sluice::Runtime runtime;
  const OwnStream stream;
  const auto array = runtime.enqueue([](Context& ctx) {
    return sluice::as_array(ctx.upload(std::vector{1, 2, 3, 4, 5, 6}), sluice::Shape{2, 3});
  });
  sluice::DlpackTensor tensor =
      sluice::to_dlpack(runtime, array, stream.handle, sluice::DlpackAccess::read_only);
  EXPECT(tensor->dl_tensor.data == array.get().data() &&
         (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
  const auto host = runtime.enqueue({.stream = stream.handle}, [&](Context& ctx) {
    return ctx.download(sluice::from_dlpack<sluice::SharedArray<int, 2>>(ctx, std::move(tensor)));
  });
  const sluice::DlpackTensor pinned = sluice::to_dlpack(runtime, host, sluice::DlpackAccess::writable);
  EXPECT(pinned->flags == 0 && pinned->dl_tensor.shape[1] == 3);
  EXPECT(static_cast<int*>(pinned->dl_tensor.data)[5] == 6);
  runtime.drain();  // The first tensor's deleter needs the stream.
  EXPECT(sluice::dlpack_stream(std::nullopt) == cudaStreamLegacy &&
         sluice::dlpack_stream(1) == cudaStreamLegacy);
}

}  // namespace
}  // namespace released
#endif

#ifdef RELEASED_WITH_CUBLAS
#include <sluice/cublas.hpp>

// The simulator has no cuBLAS, so these stand in for it.
// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
struct cublasContext {
  cudaStream_t stream = nullptr;
  std::size_t workspace_bytes = 0;
};

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* /*workspace*/, std::size_t bytes) {
  handle->workspace_bytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetPointerMode(cublasHandle_t /*handle*/, cublasPointerMode_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}
const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "a status"; }
// NOLINTEND(readability-identifier-naming)

namespace released {
namespace {

CASE(a_cublas_call_gets_the_scopes_stream) {
  sluice::Runtime runtime;
  sluice::CublasPool blas{runtime, 4096};
  blas.warm_up();
  EXPECT(blas.stats().misses == 1);
  const auto call = [&](cublasStatus_t result) {
    const auto ended = runtime.enqueue([&](Context& ctx) {
      const auto function = [&](cublasHandle_t handle, cublasStatus_t status) {
        EXPECT(handle->stream == ctx.stream() && handle->workspace_bytes == 4096);
        return status;
      };
      blas.call(ctx, function, result);
    });
    return kind_of([&] { ended.get(); });
  };
  EXPECT(!call(CUBLAS_STATUS_SUCCESS) && call(CUBLAS_STATUS_ALLOC_FAILED) == ErrorKind::out_of_memory);
  runtime.drain();
  blas.trim();
  EXPECT(blas.stats().idle == 0);
}

}  // namespace
}  // namespace released
#endif
