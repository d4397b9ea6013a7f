#pragma once

#include <cstdint>

// This program's operator new counts, and fails on request. Any thread may call.
namespace stress {

struct HeapUse {
  std::int64_t blocks;
  std::int64_t bytes;
};

/// What operator new has given out and not got back.
HeapUse heap_use() noexcept;

/// Makes the `nth` allocation from now fail, on whichever thread.
void fail_allocation(std::int64_t nth) noexcept;
/// Withdraws that request, and says whether it had been met.
bool stop_failing_allocations() noexcept;

}  // namespace stress
