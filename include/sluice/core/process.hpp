#pragma once

#include <sluice/core/export.hpp>

namespace sluice {

/// Returns false once the process is exiting, and in a child that was forked after Sluice first used CUDA. A
/// destructor that finds it false must leak what it owns: it may not call CUDA, take a lock or join a thread.
/// This never blocks, and any thread may call it.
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
