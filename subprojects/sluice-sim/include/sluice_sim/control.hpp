#pragma once

// Lets a test look into the simulator and make it misbehave. Nothing needs linking. Any thread may call
// these functions, and none waits for device work. Without the simulator, all but `active` throw
// std::logic_error.

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <driver_types.h>

#include <sluice_sim/detail/controls.hpp>

namespace sluice_sim {

/// Whether this process runs under the simulator.
inline bool active() noexcept { return detail::find_controls() != nullptr; }

namespace detail {
inline const Controls& controls() {
  if (!active()) throw std::logic_error{"this needs the simulator: run `sluice-sim -- PROGRAM`"};
  return *find_controls();
}
}  // namespace detail

/// All CUDA and cuFFT calls since the start or the last `reset`, failed ones included.
inline std::uint64_t calls() { return detail::controls().calls(nullptr); }

/// The calls of one name, as written in source. A `<<<>>>` launch counts as "cudaLaunchKernel".
inline std::uint64_t calls(const std::string& name) { return detail::controls().calls(name.c_str()); }

/// The streams, events, plans, modules, graphs, pools and memory that are alive now.
inline Live live() {
  Live result;
  detail::controls().live_sized(&result, sizeof result);
  return result;
}

/// Whether any call has made a context on `device`.
inline bool has_context(int device) { return detail::controls().has_context(device); }

/// Whether a call used stream 0 since the start or the last `reset`. A plain cudaMemcpy does.
inline bool used_legacy_stream() { return detail::controls().used_legacy_stream(); }

/// Whether cudaDeviceSynchronize or cudaDeviceReset was called since the start or the last `reset`.
inline bool used_device_sync() { return detail::controls().used_device_sync(); }

/// Which call shall fail, and how. The call does nothing but return the error.
struct Fault {
  /// A call's name, or empty for every call that can fail (so not cudaGetLastError and the like).
  std::string call{};
  /// 1 is the next such call, on any thread.
  std::uint64_t nth = 1;
  /// How many such calls in a row fail.
  std::uint64_t times = 1;
  /// What a runtime call returns.
  cudaError_t error = cudaErrorInvalidValue;
  /// What a cuFFT call returns: a cufftResult, by default CUFFT_INTERNAL_ERROR.
  int fft_error = 5;
  /// Whether the failure also does `raise_fault(error)`.
  bool sticky = false;
};

/// Arms a fault, beside any already armed: `fail({.call = "cudaMalloc", .error =
/// cudaErrorMemoryAllocation})`.
inline void fail(const Fault& fault) {
  detail::controls().fail(fault.call.c_str(), fault.nth, fault.times, fault.error, fault.fft_error,
                          fault.sticky);
}

/// The name of the latest call that an armed fault failed; empty if none has since the last `reset`.
inline std::string failed_call() { return detail::controls().failed_call(); }

/// Whether an armed fault has failed a call since the last `reset`.
inline bool fault_fired() { return !failed_call().empty(); }

/// Acts as if a kernel had just faulted: queued work on all devices is dropped, host functions are skipped,
/// stream callbacks get `error`, and so does every waiting or later call that needs a context.
inline void raise_fault(cudaError_t error = cudaErrorIllegalAddress) {
  detail::controls().raise_fault(error);
}

/// Changes a device's total memory. Allocations past it fail with cudaErrorMemoryAllocation.
inline void set_memory_size(int device, std::size_t bytes) {
  detail::controls().set(detail::Setting::memory_size, bytes, device);
}

/// Makes every call fail with cudaErrorCudartUnloading, as one may after `main` has returned.
inline void set_unloading(bool on = true) {
  detail::controls().set(detail::Setting::unloading, on ? 1 : 0, 0);
}

/// Sets the driver's version, such as 12080. It refuses PTX from a newer toolkit, but takes cubins. 0 means
/// that there is no driver.
inline void set_driver_version(unsigned version) {
  detail::controls().set(detail::Setting::driver_version, version, 0);
}

/// Hands out freed addresses and handle values again at once, instead of keeping them in quarantine.
inline void set_reuse(bool on = true) { detail::controls().set(detail::Setting::reuse, on ? 1 : 0, 0); }

/// Makes the calls that may wait for the device do so: allocating and freeing, loading and unloading code, a
/// kernel's first launch, pageable copies, making and destroying plans. Such a wait orders nothing.
inline void set_hidden_synchronization(bool on = true) {
  detail::controls().set(detail::Setting::hidden_synchronization, on ? 1 : 0, 0);
}

/// Makes it a finding to call cudaFree, cudaFreeHost or cudaHostUnregister before the host has seen the
/// memory's last use end. Otherwise the memory stays until the work queued so far is done, which Thrust
/// relies on.
inline void set_strict_free(bool on = true) {
  detail::controls().set(detail::Setting::strict_free, on ? 1 : 0, 0);
}

/// Makes it a finding when a thread that is capturing sends work to a stream outside its capture. Such work
/// runs once, and is missing from the graph.
inline void set_strict_capture(bool on = true) {
  detail::controls().set(detail::Setting::strict_capture, on ? 1 : 0, 0);
}

/// Makes each device's streams share `count` hardware queues, each of which runs its work one piece at a
/// time. A stream's id modulo `count` picks its queue. That orders nothing. With 0, no queue is shared.
inline void set_hardware_queues(unsigned count) {
  detail::controls().set(detail::Setting::hardware_queues, count, 0);
}

/// Makes a free and a kernel's first launch wait for the device, and other threads' calls wait for them.
inline void set_driver_lock(bool on = true) {
  detail::controls().set(detail::Setting::driver_lock, on ? 1 : 0, 0);
}

/// Makes planning an FFT use the default stream, so that it waits for the device's blocking streams.
inline void set_fft_default_stream(bool on = true) {
  detail::controls().set(detail::Setting::fft_default_stream, on ? 1 : 0, 0);
}

/// A mistake that the simulator has seen.
struct Finding {
  std::string kind;  ///< "race", "use-after-free", "out-of-bounds" and so on.
  std::string text;  ///< As printed to standard error.
};

/// Hands over the findings so far, which then no longer turn the exit status into 66.
inline std::vector<Finding> take_findings() {
  std::vector<Finding> findings;
  detail::controls().take_findings(
      [](void* to, const char* kind, const char* text) {
        static_cast<std::vector<Finding>*>(to)->push_back({kind, text});
      },
      &findings);
  return findings;
}

/// Disarms all faults, cures a sticky one, undoes every `set_` above, zeroes the call counts and the `used_`
/// flags, and clears the last error of all threads. Findings, contexts and what is alive stay.
inline void reset() { detail::controls().reset(); }

/// Calls `reset` when made and when destroyed, so that a test's faults cannot reach the next test. Without
/// the simulator it does nothing.
class ScopedReset {
 public:
  ScopedReset() noexcept { reset_if_active(); }
  ~ScopedReset() { reset_if_active(); }
  ScopedReset(const ScopedReset&) = delete;
  ScopedReset& operator=(const ScopedReset&) = delete;

 private:
  static void reset_if_active() noexcept {
    if (const auto* controls = detail::find_controls()) controls->reset();
  }
};

}  // namespace sluice_sim
