#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/wiring.hpp"

namespace sluice::detail {

/// The future of one frame. Its one allocation has room for the Frame, the outputs and the input.
class FrameFuture final : public FutureState {
 public:
  std::uint64_t index = 0;
  void* input = nullptr;
  Ref<FrameFuture> next;  ///< In the backlog.

 private:
  ~FrameFuture() override = default;
};

/// Makes and fills the futures of one graph.
class FrameFormat {
 public:
  FrameFormat(const GraphSpec& graph, const Wiring& wiring);

  /// Moves from `input`. Whoever ends the frame destroys the future's copy.
  [[nodiscard]] Ref<FrameFuture> make(void* input, StateCache& cache) const;
  void destroy_input(FrameFuture& future) const noexcept;
  /// Builds the Frame, moving the outputs out of a lane's slots.
  void fill(FrameFuture& future, std::span<Slot> slots) const;

 private:
  struct Place {
    std::uint32_t id;
    std::size_t product;
    std::size_t offset;
  };

  const ValueType& input_;
  std::vector<Place> outputs_;
  std::size_t entries_offset_;
  std::size_t input_offset_;
  ValueType whole_ = value_type<Frame>;
};

}  // namespace sluice::detail
