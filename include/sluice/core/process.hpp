#pragma once

#include <sluice/core/export.hpp>

namespace sluice {

/// False once the process is exiting, and in a child forked after Sluice first used CUDA. A destructor
/// that finds it false must leak: no CUDA call, no lock and no join. Never blocks; any thread may call.
[[nodiscard]] SLUICE_API bool cuda_allowed() noexcept;

}  // namespace sluice
