#include <array>
#include <atomic>

#include <sluice/device/device_guard.hpp>

#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"
#include "device/cuda_section.hpp"
#include "device/driver.hpp"

namespace sluice {
namespace detail {
namespace {

template <class Function>
void fetch(std::atomic<Function>& function, const char* name) {
  constexpr unsigned oldest_supported_driver = 12000;
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, oldest_supported_driver, cudaEnableDefault, nullptr),
        name);
  if (address == nullptr) raise(ErrorKind::cuda, "the CUDA driver has no {}", name);
  function = reinterpret_cast<Function>(address);
}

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
  if (context_calls.get == nullptr) {
    fetch(context_calls.set, "cuCtxSetCurrent");
    fetch(context_calls.get, "cuCtxGetCurrent");
  }
  return {count, {}};
}

cudaError_t make_current(int device) noexcept {
  // cudaGetDevice cannot tell the device's primary context from another on it, or from none.
  static constinit std::array<std::atomic<void*>, 64> primary_contexts{};
  const auto index = static_cast<std::size_t>(device);
  void* const current = current_context();
  if (current == nullptr || index >= primary_contexts.size() || primary_contexts[index] != current) {
    if (const cudaError_t error = cudaSetDevice(device); error != cudaSuccess) return error;
    if (index < primary_contexts.size()) primary_contexts[index] = current_context();
  }
  this_thread.has_context = true;
  return cudaSuccess;
}

void CudaSection::pass_on(cudaError_t error) noexcept {
  // A fatal error comes back from the next call, which is where it is noticed.
  if (is_fatal(error)) return;
  if (outer_ == nullptr) {
    or_report([error] { check(error, "an earlier CUDA call on this thread, outside Sluice, had failed"); });
  } else if (outer_->inherited_ == cudaSuccess) {
    outer_->inherited_ = error;
  }
}

void RelaxedCapture::relax() noexcept {
  if (!process_running()) return;
  if (cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return;
  }
  this_thread.capture_relaxed = true;
  restore_ = !this_thread.ours;
}

void RelaxedCapture::restore() noexcept {
  if (!process_running()) return;
  this_thread.capture_relaxed = false;
  if (cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) static_cast<void>(cudaGetLastError());
}

}  // namespace detail

namespace {

// In this order, since any other call could give a fresh thread a context on device 0.
detail::RelaxedCapture set_device_and_relax(int device) {
  detail::require_cuda_allowed();
  check(detail::make_current(device), "cudaSetDevice");
  return {};
}

}  // namespace

DeviceGuard::DeviceGuard(int device) : relaxed_{set_device_and_relax(device)} {}

DeviceGuard::~DeviceGuard() = default;

}  // namespace sluice
