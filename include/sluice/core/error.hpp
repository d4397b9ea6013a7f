#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

#include <sluice/core/export.hpp>

namespace sluice {

/// What went wrong, for code that reacts to the cause.
enum class ErrorKind : std::uint8_t {
  invalid_argument,  ///< A value was refused before anything was queued.
  invalid_use,       ///< The call is not allowed in this state, or would wait for itself.
  invalid_graph,     ///< The producers' ports do not fit together.
  no_device,         ///< No usable GPU; the message says why.
  wrong_device,      ///< The data is on another device than the scope.
  out_of_memory,     ///< Thrown as OutOfMemory.
  device_fault,      ///< Thrown as DeviceFault.
  cuda,              ///< Another CUDA or cuFFT call failed, and the device is still usable.
  compile,           ///< A run-time kernel did not compile.
  io,                ///< The operating system refused.
  cancelled,         ///< The work was given up before it ended.
  closed,            ///< The runtime is closed, or the process is exiting.
  forked,            ///< CUDA was in use before this process was forked.
};

/// Every error that Sluice itself raises. An exception from your own code is passed on unchanged.
class SLUICE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, cudaError_t cuda_error = cudaSuccess);

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  /// The CUDA runtime's code, or cudaSuccess if the error came from elsewhere.
  [[nodiscard]] cudaError_t cuda_error() const noexcept { return cuda_error_; }

 private:
  ErrorKind kind_;
  cudaError_t cuda_error_;
};

/// Memory ran out, even after reclaiming. The runtime stays usable.
class SLUICE_API OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message);
};

/// The device hit an error that lasts until the process ends. All pending and later work fails with it.
class SLUICE_API DeviceFault : public Error {
 public:
  DeviceFault(const std::string& message, cudaError_t cuda_error);
};

/// Whether `code` leaves CUDA unusable for the rest of the process.
[[nodiscard]] SLUICE_API bool is_fatal(cudaError_t code) noexcept;

namespace detail {
[[noreturn]] SLUICE_API void throw_cuda_error(cudaError_t code, std::string_view what);
}  // namespace detail

/// Throws unless `code` is cudaSuccess: OutOfMemory, DeviceFault or a plain Error that names `what`.
/// The failure is then handled, so the thread's last CUDA error is cleared. Any thread may call.
inline void check(cudaError_t code, std::string_view what) {
  if (code != cudaSuccess) detail::throw_cuda_error(code, what);
}

/// The message of any exception. Any thread may call.
[[nodiscard]] SLUICE_API std::string describe(const std::exception_ptr& error);

/// Receives the errors that nobody else can: a failed clean-up, a failed future that nobody looked at, a
/// warning. It may be called from several threads at once, and what it throws is ignored.
using ErrorHandler = std::function<void(const std::exception_ptr& error)>;

/// Replaces the process's handler and returns the old one. An empty handler, the default, prints one line
/// to standard error. Any thread may call.
SLUICE_API ErrorHandler set_error_handler(ErrorHandler handler);

/// Gives `error` to the handler on this thread. Silent once the process is exiting. Any thread may call.
SLUICE_API void report(const std::exception_ptr& error) noexcept;

}  // namespace sluice
