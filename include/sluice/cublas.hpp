#pragma once

// Optional: cuBLAS on a scope's stream. A program that includes this links cuBLAS itself.

#include <cstddef>
#include <string>
#include <utility>

#include <cublas_v2.h>

#include <sluice/core/error.hpp>
#include <sluice/runtime/handle_pool.hpp>

namespace sluice {
namespace detail {

/// Throws unless `status` is success: OutOfMemory, or an Error that names `what`.
inline void check_cublas(cublasStatus_t status, const std::string& what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message = what + " failed with " + cublasGetStatusName(status);
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory{message};
  throw Error{status == CUBLAS_STATUS_INVALID_VALUE ? ErrorKind::invalid_argument : ErrorKind::cuda, message};
}

/// A cuBLAS handle with a workspace from the runtime's memory, so that cuBLAS need not allocate one.
class CublasHandle {
 public:
  CublasHandle(Context& ctx, std::size_t workspace_bytes)
      : workspace_{ctx.allocate<std::byte>(workspace_bytes)} {
    check_cublas(cublasCreate(&handle_), "cublasCreate");
  }
  ~CublasHandle() { cublasDestroy(handle_); }
  CublasHandle(const CublasHandle&) = delete;
  CublasHandle& operator=(const CublasHandle&) = delete;

  [[nodiscard]] cublasHandle_t get() const noexcept { return handle_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return workspace_.size(); }

  void set_stream(cudaStream_t stream) {
    check_cublas(cublasSetStream(handle_, stream), "cublasSetStream");
    // Setting the stream has put cuBLAS's own workspace back.
    check_cublas(cublasSetWorkspace(handle_, workspace_.data(), bytes()), "cublasSetWorkspace");
  }

 private:
  Buffer<std::byte> workspace_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace detail

/// Calls cuBLAS with a handle that has the scope's device and stream, and a workspace of its own. It shares
/// handles as a HandlePool does, and may likewise be used from any threads and destroyed at any time.
class CublasPool : private HandlePool<detail::CublasHandle> {
 public:
  /// Each handle takes `workspace_bytes` of device memory. The default is what NVIDIA advises for Hopper.
  explicit CublasPool(Runtime& runtime, std::size_t workspace_bytes = std::size_t{32} << 20)
      : HandlePool{runtime, {.name = "cuBLAS handles"}, [workspace_bytes](Context& ctx) {
                     return detail::CublasHandle{ctx, workspace_bytes};
                   }} {}

  /// Calls `function(handle, arguments...)`, which is a cuBLAS function or one of yours that returns a
  /// status, and throws if that is not success. The scope must already hold the buffers. Each call starts
  /// with the default pointer and math modes; leave the handle's other settings alone. It blocks to make a
  /// handle, and where cuBLAS returns a result to the host.
  template <class Function, class... Arguments>
  void call(Context& ctx, Function&& function, Arguments&&... arguments) {
    const HandleLease<detail::CublasHandle> handle = lease(ctx);
    const detail::OnScopeDevice current{ctx};
    cublasStatus_t status = cublasSetPointerMode(handle->get(), CUBLAS_POINTER_MODE_HOST);
    if (status == CUBLAS_STATUS_SUCCESS) status = cublasSetMathMode(handle->get(), CUBLAS_DEFAULT_MATH);
    if (status == CUBLAS_STATUS_SUCCESS)
      status = function(handle->get(), std::forward<Arguments>(arguments)...);
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string what = "a cuBLAS call in '" + std::string{ctx.name()} + "'";
    // The status does not tell a dead device from a passing failure.
    if (const cudaError_t state = cudaStreamQuery(ctx.stream()); is_fatal(state)) check(state, what);
    detail::check_cublas(status, what);
  }

  using HandlePool::stats, HandlePool::trim, HandlePool::warm_up;
};

}  // namespace sluice
