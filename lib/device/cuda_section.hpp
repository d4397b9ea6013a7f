#pragma once

#include <atomic>
#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/process.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {

/// Setting a device creates its context, so the runtime API cannot put a thread back to having none. These
/// two driver calls can, and fetching them through the runtime avoids a link to libcuda.
struct ContextCalls {
  std::atomic<int (*)(void**)> get{nullptr};  ///< Null until a device has been seen.
  std::atomic<int (*)(void*)> set{nullptr};
};

inline constinit ContextCalls context_calls;

/// The calling thread's context, or null if it has none or CUDA has not started.
inline void* current_context() noexcept {
  const auto get_context = context_calls.get.load(std::memory_order_acquire);
  void* context = nullptr;
  return get_context != nullptr && get_context(&context) == 0 ? context : nullptr;
}

/// Sets the device, unless it is current already. On a thread that is not ours, call it inside a CudaSection.
cudaError_t make_current(int device) noexcept;

// With no driver the last error never clears, and host-only work must still run: so a section does nothing
// until CUDA has started.
inline CudaSection::CudaSection() noexcept : outer_{std::exchange(this_thread.section, this)} {
  const auto get_context = context_calls.get.load(std::memory_order_acquire);
  active_ = get_context != nullptr && process_running();
  if (!active_) return;
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) pass_on(error);
  restore_ = get_context(&context_) == 0;
  this_thread.has_context = context_ != nullptr;
}

inline CudaSection::~CudaSection() {
  // The library's own threads keep their context, which the next piece of work most likely wants.
  const bool keeps_context = this_thread.ours && outer_ == nullptr;
  if (restore_ && !keeps_context && process_running()) {
    if (current_context() != context_) context_calls.set.load(std::memory_order_relaxed)(context_);
    this_thread.has_context = context_ != nullptr;
  }
  if (inherited_ != cudaSuccess) pass_on(inherited_);
  this_thread.section = outer_;
}

inline cudaError_t CudaSection::take_error() noexcept {
  if (!active_) return cudaSuccess;
  const cudaError_t last = cudaGetLastError();
  return inherited_ == cudaSuccess ? last : std::exchange(inherited_, cudaSuccess);
}

inline void CudaSection::disown_error() noexcept {
  if (!process_running()) return;
  if (const cudaError_t error = take_error(); error != cudaSuccess) pass_on(error);
}

inline RelaxedCapture::RelaxedCapture() noexcept {
  if (!this_thread.capture_relaxed) relax();
}

inline RelaxedCapture::~RelaxedCapture() {
  if (restore_) restore();
}

/// Most runtime calls give a thread that has no context one on device 0, which we may not have been asked to
/// use. This gives it one on `device` instead. On a thread that is not ours, call it inside a CudaSection.
inline cudaError_t ensure_context(int device) noexcept {
  return this_thread.has_context ? cudaSuccess : make_current(device);
}

}  // namespace sluice::detail
