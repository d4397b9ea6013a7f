#pragma once

#include <sluice/core/export.hpp>

namespace sluice {

/// False once the process is exiting, and in a child forked after Sluice first used CUDA. A destructor
/// that finds it false must leak: no CUDA call, no lock and no join. Never blocks; any thread may call.
[[nodiscard]] SLUICE_API bool cuda_allowed() noexcept;

namespace detail {

/// Keeps the process's exit handlers from running until the end of the block, for a long call into a library
/// whose globals they would destroy. Throws if the process is already exiting.
class SLUICE_API ExitDelay {
 public:
  ExitDelay();
  ~ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
};

}  // namespace detail

}  // namespace sluice
