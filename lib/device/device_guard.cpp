#include <atomic>
#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"
#include "device/driver.hpp"

namespace sluice {
namespace detail {
namespace {

// Setting a device creates its context, so the runtime API cannot put a thread back to having none. These
// two driver calls can, and fetching them through the runtime avoids a link to libcuda.
std::atomic<int (*)(void**)> get_context{nullptr};
std::atomic<int (*)(void*)> set_context{nullptr};

template <class Function>
void fetch(std::atomic<Function>& function, const char* name) {
  constexpr unsigned oldest_supported_driver = 12000;
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, oldest_supported_driver, cudaEnableDefault, nullptr),
        name);
  if (address == nullptr) raise(ErrorKind::cuda, "the CUDA driver has no {}", name);
  function = reinterpret_cast<Function>(address);
}

// With no driver the last error never clears, and host-only work must still run.
bool cuda_started() noexcept { return get_context.load(std::memory_order_acquire) != nullptr; }

}  // namespace

DeviceCount start_cuda() {
  require_cuda_allowed();
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  watch_process();
  if (error != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    int driver = 0;
    if (cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
      return {0, "no NVIDIA driver is installed"};
    }
    return {0, fmt::format("{} ({})", cudaGetErrorString(error), cudaGetErrorName(error))};
  }
  if (count == 0) return {0, "the driver sees no GPU"};
  if (!cuda_started()) {
    fetch(set_context, "cuCtxSetCurrent");
    fetch(get_context, "cuCtxGetCurrent");
  }
  return {count, {}};
}

CudaSection::CudaSection() noexcept : outer_{std::exchange(this_thread.section, this)} {
  if (!cuda_started() || !process_running()) return;
  disown_error();
  restore_ = get_context.load(std::memory_order_relaxed)(&context_) == 0;
  this_thread.has_context = context_ != nullptr;
}

CudaSection::~CudaSection() {
  if (restore_ && process_running()) set_context.load(std::memory_order_relaxed)(context_);
  if (inherited_ != cudaSuccess && outer_ != nullptr && outer_->inherited_ == cudaSuccess) {
    outer_->inherited_ = inherited_;
  }
  this_thread.has_context = context_ != nullptr;
  this_thread.section = outer_;
}

cudaError_t CudaSection::take_error() noexcept {
  if (!cuda_started() || !process_running()) return cudaSuccess;
  const cudaError_t last = cudaGetLastError();
  return inherited_ == cudaSuccess ? last : std::exchange(inherited_, cudaSuccess);
}

void CudaSection::disown_error() noexcept {
  const cudaError_t error = take_error();
  // A fatal error comes back from the next call, which is where it is noticed.
  if (error == cudaSuccess || is_fatal(error)) return;
  if (outer_ == nullptr) {
    or_report([error] { check(error, "an earlier CUDA call on this thread, outside Sluice, had failed"); });
  } else if (outer_->inherited_ == cudaSuccess) {
    outer_->inherited_ = error;
  }
}

RelaxedCapture::RelaxedCapture() noexcept {
  if (this_thread.capture_relaxed || !process_running()) return;
  if (cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return;
  }
  this_thread.capture_relaxed = true;
  restore_ = !this_thread.ours;
}

RelaxedCapture::~RelaxedCapture() {
  if (!restore_ || !process_running()) return;
  this_thread.capture_relaxed = false;
  if (cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace detail

DeviceGuard::DeviceGuard(int device) {
  detail::require_cuda_allowed();
  check(cudaSetDevice(device), "cudaSetDevice");
  detail::this_thread.has_context = true;
}

DeviceGuard::~DeviceGuard() = default;

}  // namespace sluice
