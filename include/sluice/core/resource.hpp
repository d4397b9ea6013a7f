#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sluice/core/export.hpp>

namespace sluice {

/// A snapshot of one pool or cache.
struct PoolStats {
  std::string name{};
  std::optional<int> device{};  ///< Empty if it is not tied to one device.
  std::uint64_t hits = 0;       ///< Requests served by something that it already had.
  std::uint64_t misses = 0;     ///< Requests that made something new.
  std::size_t in_use = 0;       ///< Objects lent out, or waiting for queued work.
  std::size_t idle = 0;
  std::size_t bytes_in_use = 0;
  std::size_t bytes_idle = 0;
  /// Allocations that wait to be freed in the background. They count towards the limit on memory.
  std::size_t freeing = 0;
  std::size_t bytes_freeing = 0;
};

/// The interface through which a runtime reaches a pool or a cache. Attach one with RuntimeLink::attach, and
/// the runtime includes it whenever it collects counters, trims, reclaims memory or closes. The runtime calls
/// it from any thread and under no lock, and the calls may block.
class SLUICE_API Resource {
 public:
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;

  /// Appends its counters.
  virtual void collect(std::vector<PoolStats>& stats) const = 0;
  /// Frees everything idle before it returns. Also called from inside an allocation that ran out of memory.
  virtual void trim() = 0;
  /// Frees all that it can, and from now on keeps nothing. No device work is pending.
  virtual void close() { trim(); }

 protected:
  Resource() = default;
  virtual ~Resource() = default;
};

}  // namespace sluice
