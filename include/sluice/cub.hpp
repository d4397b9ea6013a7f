#pragma once

// Optional: CUB's device-wide algorithms on a scope's stream. Include the CUB headers that you need beside
// it.

#include <algorithm>
#include <cstddef>
#include <utility>

#include <sluice/core/error.hpp>
#include <sluice/runtime/context.hpp>

namespace sluice {

/// Calls `algorithm(void* scratch, std::size_t& bytes, cudaStream_t stream)` twice, as CUB expects: with a
/// null pointer to learn the size, and then with that much scratch memory, which the scope's next allocation
/// may reuse. Throws if either call returns an error. The scope must already hold the buffers.
template <class Algorithm>
void call_cub(Context& ctx, Algorithm&& algorithm) {
  cudaStream_t stream = ctx.stream();
  const detail::OnScopeDevice current{ctx};
  std::size_t bytes = 0;
  check(algorithm(static_cast<void*>(nullptr), bytes, stream), "asking CUB for the size of its scratch");
  // With a null pointer, the second call would queue nothing.
  Buffer<std::byte> scratch = ctx.allocate<std::byte>(std::max<std::size_t>(bytes, 1));
  check(algorithm(static_cast<void*>(scratch.data()), bytes, stream), "a CUB algorithm");
  ctx.recycle(std::move(scratch));
}

}  // namespace sluice
