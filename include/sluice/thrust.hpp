#pragma once

// Optional: Thrust on a scope's stream, with scratch memory from the runtime.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <thrust/system/cuda/execution_policy.h>

#include <sluice/runtime/context.hpp>

namespace sluice {
namespace detail {

/// Thrust frees its scratch as soon as it has queued the work that uses it, which is when a scope may recycle
/// it.
class ThrustAllocator {
 public:
  using value_type = char;

  explicit ThrustAllocator(Context& ctx) noexcept : ctx_{&ctx} {}

  char* allocate(std::size_t bytes) {
    Buffer<char> scratch = ctx_->allocate<char>(bytes);
    return lent().emplace_back(std::move(scratch)).data();
  }

  void deallocate(const char* pointer, std::size_t /*bytes*/) {
    const auto scratch = std::find_if(lent().begin(), lent().end(),
                                      [&](const Buffer<char>& each) { return each.data() == pointer; });
    if (scratch == lent().end()) return;
    ctx_->recycle(std::move(*scratch));
    lent().erase(scratch);
  }

 private:
  // The scratch of the algorithms that this thread is in. It cannot be a member, since Thrust copies its
  // allocator in functions that must also compile for the device.
  static std::vector<Buffer<char>>& lent() {
    thread_local std::vector<Buffer<char>> buffers;
    return buffers;
  }

  Context* ctx_;
};

}  // namespace detail

/// A Thrust execution policy that queues on the context's stream, and whose scratch memory is reused by the
/// scope's next allocation. An algorithm does not wait for the device unless its result goes to the host, as
/// that of `reduce` or `copy_if` does. The scope must already hold the buffers. Do not keep the policy beyond
/// the scope.
[[nodiscard]] inline auto thrust_policy(Context& ctx) {
  return thrust::cuda::par_nosync(detail::ThrustAllocator{ctx}).on(ctx.stream());
}

}  // namespace sluice
