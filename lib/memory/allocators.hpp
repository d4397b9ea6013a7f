#pragma once

#include <memory>

#include <sluice/memory/allocator.hpp>

namespace sluice::detail {

/// One of the library's allocators of device memory. They take it straight from the device, so cudaMemGetInfo
/// tells how much more they could give.
class DeviceAllocator : public Allocator {
 public:
  /// Whether other streams must wait for the one that was given to `allocate`. The runtime caches such memory
  /// though `cached` is false: an allocator that wraps this one could not pass the condition on.
  [[nodiscard]] virtual bool stream_ordered() const noexcept { return false; }
};

/// cudaHostAlloc, behind the cache or not.
std::shared_ptr<Allocator> pinned_allocator(bool cached);

}  // namespace sluice::detail
