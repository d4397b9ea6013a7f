#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace sluice::sim {

/// The accounts of a memory pool, or of the memory of a device's graphs.
struct Pool {
  int device = 0;
  bool on_host = false;
  bool destroyed = false;
  std::uint32_t access = 0;  ///< Bit n is set if kernels of device n may use its memory.
  std::uint64_t limit = UINT64_MAX;
  std::uint64_t release_threshold = 0;
  std::array<int, 3> reuse_policies{1, 1, 1};

  std::uint64_t used = 0;
  std::uint64_t freeing = 0;  ///< Given back, on a stream that has not got there yet.
  std::uint64_t reserved = 0;
  std::uint64_t used_high = 0;
  std::uint64_t reserved_high = 0;

  /// Grows until `size` bytes are idle.
  void reserve(std::uint64_t size) {
    reserved = std::max(reserved, used + size);
    reserved_high = std::max(reserved_high, reserved);
  }

  void take(std::uint64_t size) {
    reserve(size);
    used += size;
    used_high = std::max(used_high, used);
  }

  void trim(std::uint64_t keep) { reserved = std::min(reserved, std::max(keep, used + freeing)); }
};

}  // namespace sluice::sim
