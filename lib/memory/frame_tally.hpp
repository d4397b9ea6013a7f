#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <sluice/core/counted.hpp>

#include "core/atomic_max.hpp"

namespace sluice::detail {

/// The memory that a pipeline's frames need: the most that one has held at a time, or that was declared.
struct FrameNeeds {
  explicit FrameNeeds(std::size_t pools) : peak(pools) {}

  std::vector<std::atomic<std::size_t>> peak;  ///< By the pool's index.
  /// It is false until all the producers of a frame have run, unless the user has declared the peak.
  std::atomic<bool> known{false};
};

/// The memory that the frame on one lane has allocated and not yet dropped. Any threads may call at once.
class FrameTally final : public Counted {
 public:
  explicit FrameTally(std::shared_ptr<FrameNeeds> needs)
      : needs_{std::move(needs)}, held_(needs_->peak.size()) {}

  [[nodiscard]] FrameNeeds& needs() const noexcept { return *needs_; }
  [[nodiscard]] std::uint64_t frame() const noexcept { return frame_; }
  [[nodiscard]] std::size_t held(std::size_t pool) const noexcept {
    return static_cast<std::size_t>(std::max<std::int64_t>(held_[pool], 0));
  }
  [[nodiscard]] bool holds_any() const noexcept {
    return std::ranges::any_of(held_, [](const auto& bytes) { return bytes > 0; });
  }
  /// How much more the frame may be expected to take.
  [[nodiscard]] std::size_t still_needed(std::size_t pool) const noexcept {
    const std::size_t peak = needs_->peak[pool];
    return peak - std::min(peak, held(pool));
  }

  /// What earlier frames left alive, such as their outputs, does not count against the new one.
  void begin_frame() noexcept {
    ++frame_;
    for (auto& bytes : held_) bytes = 0;
  }
  void add(std::size_t pool, std::size_t bytes) noexcept {
    held_[pool] += static_cast<std::int64_t>(bytes);
    raise_to(needs_->peak[pool], held(pool));
  }
  void subtract(std::uint64_t frame, std::size_t pool, std::size_t bytes) noexcept {
    if (frame == frame_) held_[pool] -= static_cast<std::int64_t>(bytes);
  }

 private:
  ~FrameTally() override = default;
  void unreferenced() noexcept override { delete this; }

  std::shared_ptr<FrameNeeds> needs_;
  std::atomic<std::uint64_t> frame_{0};
  std::vector<std::atomic<std::int64_t>> held_;  // Signed, since a late drop can cross the start of a frame.
};

/// The frame that a block counts against, if any.
struct FrameShare {
  Ref<FrameTally> tally;
  std::uint64_t frame = 0;
};

}  // namespace sluice::detail
