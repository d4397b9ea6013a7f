#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/wiring.hpp"

namespace sluice::detail {

/// Frames whose input a channel could not give. They pass through the pipeline as one, and run no producer.
struct Gap {
  Ref<FutureState> cause;  ///< It has failed. It is null for an ordinary frame.
  std::uint64_t length = 1;
};

/// The future of one frame. Its one allocation has room for the Frame, the outputs and the input.
class FrameFuture final : public FutureState {
 public:
  std::uint64_t index = 0;
  std::uint64_t position = 0;   ///< As the index, but the frames of flushes do not count.
  std::uint64_t series = 0;     ///< How many flushes came before it.
  std::size_t flush_round = 0;  ///< It counts from 1 in the frames of a flush, which have no input.
  void* input = nullptr;
  std::span<std::shared_ptr<const void>> parameters;
  Gap gap;
  Ref<FrameFuture> next;  ///< In the backlog.

  /// Whoever ends the frame calls this.
  void drop_parameters() noexcept { std::ranges::destroy(std::exchange(parameters, {})); }

 private:
  ~FrameFuture() override = default;
};

/// Makes and fills the futures of one graph.
class FrameFormat {
 public:
  FrameFormat(const GraphSpec& graph, const Wiring& wiring);

  /// Moves from `input`, unless that is null. Whoever ends the frame destroys the future's copy.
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
  std::span<const ParameterSpec> parameters_;
  std::vector<Place> outputs_;
  std::size_t parameters_offset_;
  std::size_t entries_offset_;
  std::size_t input_offset_;
  ValueType whole_ = value_type<Frame>;
};

}  // namespace sluice::detail
