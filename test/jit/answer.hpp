#pragma once

#include <cstddef>

#include <sluice/jit/kernel.hpp>
#include <sluice/runtime/runtime.hpp>

namespace jit_test {

/// Runs a kernel made from `answer_kernel`, and waits for what it stores.
int answer_of(sluice::Runtime& runtime, const sluice::Kernel& kernel, int device = 0);

/// How often this thread has called operator new.
std::size_t allocations();

/// Makes this thread's next call of operator new fail.
void fail_next_allocation();

}  // namespace jit_test
