#pragma once

#include <string>

#include <sluice/jit/kernel_code.hpp>

#include "snapshot.hpp"
#include "target.hpp"

namespace sluice::jit {

struct Compiled {
  KernelCode code;              ///< Without a key.
  std::string uncached_reason;  ///< Not empty if the code may depend on more than the snapshot's digest.
};

/// Runs NVRTC on the calling thread. Throws CompileError.
Compiled compile(const Snapshot& source, Target target);

}  // namespace sluice::jit
