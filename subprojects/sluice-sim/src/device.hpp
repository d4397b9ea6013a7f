#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "memory.hpp"
#include "options.hpp"
#include "stream.hpp"

namespace sluice::sim {

inline constexpr int least_priority = 0;
inline constexpr int greatest_priority = -5;
inline constexpr int max_block_threads = 1024;
inline constexpr int max_block_depth = 64;
inline constexpr int max_grid_height = 65535;
inline constexpr int default_shared_bytes = 48 * 1024;
inline constexpr int multiprocessor_threads = 1024;
inline constexpr int multiprocessor_blocks = 16;

/// The accounts of a device's default memory pool.
struct Pool {
  std::uint64_t used = 0;
  std::uint64_t freeing = 0;  ///< Given back, on a stream that has not got there yet.
  std::uint64_t reserved = 0;
  std::uint64_t used_high = 0;
  std::uint64_t reserved_high = 0;
  std::uint64_t release_threshold = 0;
  std::array<int, 3> reuse_policies{1, 1, 1};

  void trim(std::uint64_t keep) { reserved = std::min(reserved, std::max(keep, used + freeing)); }
};

struct Device : DeviceOptions {
  int index = 0;
  bool has_context = false;
  unsigned flags = 0;
  std::uint32_t enabled_peers = 0;
  std::uint64_t allocated = 0;  ///< Outside the pool.
  std::array<std::size_t, 3> limits{1024, 1 << 20,
                                    8 << 20};  ///< Of the stack, printf and the heap; not enforced.
  Pool pool{};
  std::shared_ptr<Stream> legacy_stream{};

  [[nodiscard]] std::uint64_t free_bytes() const {
    return memory - std::min(memory, allocated + pool.reserved);
  }

  /// Whether a kernel may use that memory. Peer access does not extend to pools.
  [[nodiscard]] bool can_reach(const Allocation& allocation) const {
    if (allocation.on_host() || allocation.device == index) return true;
    return allocation.space != Space::pool && (enabled_peers >> allocation.device & 1) != 0;
  }

  /// The most shared memory that a kernel may ask for.
  [[nodiscard]] int max_shared_bytes() const {
    if (arch < 80) return 64 * 1024;
    if (arch == 80 || arch == 87) return 163 * 1024;
    return (arch >= 90 && arch < 120 ? 227 : 99) * 1024;
  }
};

}  // namespace sluice::sim
