// What CublasPool asks of cuBLAS, seen by a stand-in that keeps the settings as cuBLAS documents them. The
// real library needs a GPU, and is called by cublas_program.cpp.
#include <sluice/cublas.hpp>

#include "support/support.hpp"

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
struct cublasContext {
  cudaStream_t stream = nullptr;
  std::size_t workspace_bytes = 0;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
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
  handle->workspace_bytes = 0;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* /*workspace*/, std::size_t bytes) {
  handle->workspace_bytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  handle->pointer_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  handle->math_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}
const char* cublasGetStatusName(cublasStatus_t /*status*/) { return "its status"; }
// NOLINTEND(readability-identifier-naming)

namespace test {
namespace {

TEST_CASE("each cuBLAS call gets the scope's stream, a workspace and the default modes") {
  Runtime runtime;
  sluice::CublasPool blas{runtime, 4096};
  const OwnStream first;
  const OwnStream second;
  for (cudaStream_t stream : {first.get(), first.get(), second.get()}) {
    cublasContext seen;
    const auto look_and_meddle = [](cublasHandle_t handle, cublasContext* copy) {
      *copy = *handle;
      cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH);
      return cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    };
    runtime.enqueue({.stream = stream}, [&](Context& ctx) { blas.call(ctx, look_and_meddle, &seen); }).get();
    runtime.drain();
    CHECK(seen.stream == stream);
    CHECK(seen.workspace_bytes == 4096);
    CHECK(seen.pointer_mode == CUBLAS_POINTER_MODE_HOST);
    CHECK(seen.math_mode == CUBLAS_DEFAULT_MATH);
  }
  CHECK(runtime.pool("cuBLAS handles").misses == 1);
}

TEST_CASE("a cuBLAS status becomes an error that names the scope") {
  Runtime runtime;
  sluice::CublasPool blas{runtime, 4096};
  const auto returning = [&](cublasStatus_t status) {
    return runtime
        .enqueue({.name = "solve"},
                 [&](Context& ctx) { blas.call(ctx, [=](cublasHandle_t) { return status; }); })
        .status();
  };
  CHECK(kind_of(returning(CUBLAS_STATUS_ALLOC_FAILED)) == ErrorKind::out_of_memory);
  CHECK(kind_of(returning(CUBLAS_STATUS_INVALID_VALUE)) == ErrorKind::invalid_argument);
  const sluice::Status failed = returning(CUBLAS_STATUS_EXECUTION_FAILED);
  CHECK(kind_of(failed) == ErrorKind::cuda);
  CHECK(contains(failed.message(), "a cuBLAS call in 'solve' failed with its status"));
}

}  // namespace
}  // namespace test
