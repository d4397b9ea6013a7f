#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <sluice/runtime/options.hpp>

/// The work of the table of device memory. Each function queues all of it and returns without waiting for the
/// device; what it returns keeps the allocator, and whatever else has a destructor that might wait.
namespace bench::memory {

enum class Work : std::uint8_t {
  chain,          ///< Each producer reads the buffer before it and makes one.
  enqueue_loop,   ///< Each step reads the buffer before it, and makes a temporary and a result.
  scope_loop,     ///< Each step replaces a buffer with a new one, all in one scope.
  varying_sizes,  ///< Each step drops the oldest of a few buffers, and makes one of another size.
};

inline constexpr std::size_t buffer_bytes = std::size_t{16} << 20;
inline constexpr std::size_t chain_producers = 24;
inline constexpr std::size_t enqueue_steps = 60;
inline constexpr std::size_t scope_steps = 40;
inline constexpr std::size_t buffers_alive = 8;

/// 400 sizes from 64 KiB to 32 MiB whose logarithms are uniform, the same on every machine.
const std::vector<std::size_t>& varying_sizes();

/// With `in_struct`, each buffer is the member of a struct that has `owns_its_buffers`. Throws if a step
/// fails.
std::shared_ptr<void> queue_on_sluice(Work work, sluice::RuntimeOptions options, bool in_struct);
std::shared_ptr<void> queue_on_cub(Work work);

}  // namespace bench::memory
