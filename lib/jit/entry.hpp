#pragma once

#include <string>

#include <sluice/jit/kernel_code.hpp>

namespace sluice::jit {

/// The bytes that KernelCode::from_entry reads. docs/kernel-cache.md gives the format.
std::string to_entry(const KernelCode& code);

}  // namespace sluice::jit
