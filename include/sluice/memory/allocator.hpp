#pragma once

#include <cstddef>
#include <memory>

#include <cuda_runtime_api.h>

#include <sluice/core/export.hpp>

namespace sluice {

/// Where a runtime's device memory comes from. Subclass it to use your application's own allocator. The
/// runtime still tracks lifetimes and limits. Several threads may call at once, each with `device` current.
class SLUICE_API Allocator {
 public:
  Allocator() = default;
  virtual ~Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  /// Returns memory that is aligned to 256 bytes, and that work on `stream` may use. `bytes` is never 0. If
  /// no memory is left, return null or throw OutOfMemory or std::bad_alloc. The runtime then makes room and
  /// asks again.
  [[nodiscard]] virtual void* allocate(int device, std::size_t bytes, cudaStream_t stream) = 0;

  /// Called once all work on the memory has ended, on a thread that may block. What it throws is reported.
  virtual void deallocate(int device, void* data, std::size_t bytes) = 0;

  /// Gives back whatever it keeps idle.
  virtual void trim(int /*device*/) {}

  /// Return true to have the runtime keep the memory that it gets and carve buffers out of it, instead of
  /// passing every request on. In that case `allocate` may get a null `stream`, and its memory must be usable
  /// at once.
  [[nodiscard]] virtual bool cached() const noexcept { return false; }
};

/// cudaMalloc behind the runtime's cache. The default.
[[nodiscard]] SLUICE_API std::shared_ptr<Allocator> caching_allocator();

/// cudaMallocAsync, from each device's current memory pool, behind the runtime's cache.
[[nodiscard]] SLUICE_API std::shared_ptr<Allocator> async_allocator();

/// One cudaMalloc of the exact size for each buffer, so that a memory checker sees overruns.
[[nodiscard]] SLUICE_API std::shared_ptr<Allocator> exact_allocator();

}  // namespace sluice
