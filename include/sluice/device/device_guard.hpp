#pragma once

#include <cuda_runtime_api.h>

#include <sluice/core/export.hpp>

namespace sluice {
namespace detail {

/// A stretch of CUDA calls on someone else's thread. It keeps the thread's earlier error apart from its own,
/// and puts the thread's context back at the end. Sections nest.
class CudaSection {
 public:
  CudaSection() noexcept;
  ~CudaSection();
  CudaSection(const CudaSection&) = delete;
  CudaSection& operator=(const CudaSection&) = delete;

  /// The first error left on the thread since the section began, or since the last call of this. Only
  /// while cuda_allowed().
  cudaError_t take_error() noexcept;
  /// Passes on an error that code outside any scope has left, so that the next scope is not blamed.
  void disown_error() noexcept;

 private:
  void pass_on(cudaError_t error) noexcept;

  CudaSection* outer_;
  void* context_ = nullptr;
  bool active_;
  bool restore_ = false;
  cudaError_t inherited_ = cudaSuccess;
};

/// Allows allocations and queries on this thread while another one captures a graph.
class RelaxedCapture {
 public:
  RelaxedCapture() noexcept;
  ~RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  void relax() noexcept;
  void restore() noexcept;

  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  bool restore_ = false;
};

}  // namespace detail

/// Makes a device current until the end of the block, and then leaves the thread as it was, even if the
/// thread had no context at all. Use it around CUDA calls that may fail and be retried. A launch error that
/// was already pending still reaches the open scope, and another thread's graph capture is not disturbed.
class SLUICE_API DeviceGuard {
 public:
  /// Throws if the device cannot be set, and may block while the device's context is made. The guard must
  /// stay on this thread.
  [[nodiscard]] explicit DeviceGuard(int device);
  ~DeviceGuard();
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  detail::CudaSection section_;
  detail::RelaxedCapture relaxed_;
};

}  // namespace sluice
