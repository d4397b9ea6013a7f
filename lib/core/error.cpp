#include <memory>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include <sluice/core/error.hpp>

#include "core/process.hpp"
#include "core/this_thread.hpp"
#include "core/write_all.hpp"

namespace sluice {
namespace {

struct HandlerSlot {
  std::mutex mutex;
  std::shared_ptr<const ErrorHandler> handler;
};

// Never destroyed: a library thread may still report while static destructors run.
HandlerSlot& handler_slot() {
  static auto* const slot = new HandlerSlot;
  return *slot;
}

}  // namespace

Error::Error(ErrorKind kind, const std::string& message, cudaError_t cuda_error)
    : std::runtime_error{message}, kind_{kind}, cuda_error_{cuda_error} {}

OutOfMemory::OutOfMemory(const std::string& message)
    : Error{ErrorKind::out_of_memory, message, cudaErrorMemoryAllocation} {}

DeviceFault::DeviceFault(const std::string& message, cudaError_t cuda_error)
    : Error{ErrorKind::device_fault, message, cuda_error} {}

bool is_fatal(cudaError_t code) noexcept {
  // By number, because older toolkits do not name them all.
  switch (static_cast<int>(code)) {
    case 214:  // ECCUncorrectable
    case 220:  // NvlinkUncorrectable
    case 226:  // Contained
    case 700:  // IllegalAddress
    case 702:  // LaunchTimeout
    case 710:  // Assert
    case 714:  // HardwareStackError
    case 715:  // IllegalInstruction
    case 716:  // MisalignedAddress
    case 717:  // InvalidAddressSpace
    case 718:  // InvalidPc
    case 719:  // LaunchFailure
    case 721:  // TensorMemoryLeak
    case 810:  // MpsClientTerminated
    case 911:  // ExternalDevice
    case 999:  // Unknown
      return true;
    default:
      return false;
  }
}

void detail::throw_cuda_error(cudaError_t code, std::string_view what) {
  if (code == cudaErrorCudartUnloading) note_exit();
  require_cuda_allowed();
  static_cast<void>(cudaGetLastError());
  const std::string message =
      fmt::format("{}: {} ({})", what, cudaGetErrorString(code), cudaGetErrorName(code));
  if (code == cudaErrorMemoryAllocation) throw OutOfMemory{message};
  if (is_fatal(code)) throw DeviceFault{message, code};
  throw Error{ErrorKind::cuda, message, code};
}

std::string describe(const std::exception_ptr& error) {
  if (!error) return "no error";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

ErrorHandler set_error_handler(ErrorHandler handler) {
  auto other = handler ? std::make_shared<const ErrorHandler>(std::move(handler)) : nullptr;
  {
    const std::scoped_lock lock{handler_slot().mutex};
    handler_slot().handler.swap(other);
  }
  return other ? *other : ErrorHandler{};
}

void report(const std::exception_ptr& error) noexcept {
  if (!detail::process_running()) return;
  try {
    if (detail::this_thread.reports != nullptr) return detail::this_thread.reports->add(error);
    std::unique_lock lock{handler_slot().mutex};
    const auto handler = handler_slot().handler;
    lock.unlock();
    if (handler) {
      (*handler)(error);
    } else {
      static_cast<void>(detail::write_all(STDERR_FILENO, fmt::format("sluice: {}\n", describe(error))));
    }
  } catch (...) {
    return;  // The handler was the last resort.
  }
}

}  // namespace sluice
