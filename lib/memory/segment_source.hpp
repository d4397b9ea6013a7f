#pragma once

#include <atomic>
#include <cstddef>
#include <limits>
#include <memory>
#include <optional>

#include "device/health.hpp"
#include "memory/allocators.hpp"
#include "memory/block.hpp"

namespace sluice::detail {

inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// Takes one pool's segments from its allocator and gives them back, within the limit. It knows how much it
/// has taken and roughly how much it could. Any threads may call at once, under no lock, since most calls may
/// block.
class SegmentSource {
 public:
  /// For pinned memory, `device` is the one whose context allocates it.
  SegmentSource(std::shared_ptr<Allocator> allocator, int device, std::size_t max_bytes, Health& health);

  [[nodiscard]] bool cached() const noexcept { return cached_; }
  [[nodiscard]] bool stream_ordered() const noexcept { return stream_ordered_; }
  [[nodiscard]] std::size_t max_bytes() const noexcept { return max_bytes_; }
  [[nodiscard]] std::size_t taken() const noexcept { return taken_; }
  [[nodiscard]] std::uint64_t allocations() const noexcept { return allocations_; }
  /// The most that it could have taken, by the limit and by what the allocator was last known to have.
  [[nodiscard]] std::size_t capacity() const noexcept {
    return std::min<std::size_t>(max_bytes_, available_);
  }
  /// The device's memory, or `unlimited` before the first `measure`.
  [[nodiscard]] std::size_t device_bytes() const noexcept { return device_bytes_; }

  /// Asks the device how much memory it has left.
  void measure();
  /// Returns null if the limit or the allocator refuses.
  [[nodiscard]] void* allocate(std::size_t bytes, cudaStream_t stream);
  /// All work on the segment has ended.
  void free(Segment& segment) noexcept;
  /// Has the allocator give back what it keeps idle.
  void trim() noexcept;

 private:
  std::shared_ptr<Allocator> allocator_;
  int device_;
  std::size_t max_bytes_;
  Health& health_;
  const DeviceAllocator* ours_;  // The allocator, if it is one of these.
  bool stream_ordered_;
  bool cached_;

  std::atomic<std::size_t> taken_{0};
  std::atomic<std::size_t> available_{unlimited};
  std::atomic<std::size_t> device_bytes_{unlimited};
  std::atomic<std::uint64_t> allocations_{0};
};

}  // namespace sluice::detail
