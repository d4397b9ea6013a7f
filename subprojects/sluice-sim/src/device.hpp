#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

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
inline constexpr int multiprocessors = 4;
inline constexpr int multiprocessor_threads = 1024;
inline constexpr int multiprocessor_blocks = 16;

struct Device : DeviceOptions {
  int index = 0;
  bool has_context = false;
  unsigned flags = 0;
  std::uint32_t enabled_peers = 0;
  std::uint64_t allocated = 0;  ///< Outside the pools.
  std::array<std::size_t, 3> limits{1024, 1 << 20,
                                    8 << 20};  ///< Of the stack, printf and the heap; not enforced.
  std::vector<std::shared_ptr<Pool>> pools{};  ///< All that may hold memory.
  std::shared_ptr<Pool> graph_memory{};
  cudaMemPool_t default_pool = nullptr;
  cudaMemPool_t current_pool = nullptr;
  std::shared_ptr<Stream> legacy_stream{};

  /// A pool of the host's starts with no access for any device.
  std::shared_ptr<Pool> make_pool(bool on_host = false) {
    std::erase_if(pools, [](const auto& pool) { return pool->destroyed && pool->reserved == 0; });
    return pools.emplace_back(std::make_shared<Pool>(
        Pool{.device = index, .on_host = on_host, .access = on_host ? 0 : 1U << index}));
  }

  [[nodiscard]] std::uint64_t free_bytes() const {
    std::uint64_t taken = allocated;
    for (const auto& pool : pools) taken += pool->on_host ? 0 : pool->reserved;
    return memory - std::min(memory, taken);
  }

  /// Whether a kernel may use that memory. Peer access does not extend to pools.
  [[nodiscard]] bool can_reach(const Allocation& allocation) const {
    if (allocation.pool) return has_bit(allocation.pool->access | allocation.access, index);
    return allocation.on_host() || allocation.device == index || has_bit(enabled_peers, allocation.device);
  }

  /// How many blocks of a kernel fit on one multiprocessor.
  [[nodiscard]] int resident_blocks(int threads, std::size_t shared_bytes) const {
    const auto by_shared =
        static_cast<std::size_t>(max_shared_bytes()) / std::max<std::size_t>(shared_bytes, 1);
    const int by_threads = multiprocessor_threads / 32 / ((threads - 1) / 32 + 1);
    return std::min({multiprocessor_blocks, by_threads, static_cast<int>(by_shared)});
  }

  /// The most shared memory that a kernel may ask for.
  [[nodiscard]] int max_shared_bytes() const {
    if (arch < 80) return 64 * 1024;
    if (arch == 80 || arch == 87) return 163 * 1024;
    return (arch >= 90 && arch < 120 ? 227 : 99) * 1024;
  }
};

}  // namespace sluice::sim
