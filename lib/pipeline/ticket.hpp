#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/wiring.hpp"

namespace sluice::detail {

/// The future of one frame. Its one allocation has room for the Frame, the outputs and the input.
class Ticket final : public Cell {
 public:
  std::uint64_t index = 0;
  void* input = nullptr;
  Ref<Ticket> next;  ///< In the backlog.

 private:
  ~Ticket() override = default;
};

/// Makes and fills the tickets of one graph.
class TicketFormat {
 public:
  TicketFormat(const GraphSpec& graph, const Wiring& wiring);

  /// Moves from `input`. Whoever ends the frame destroys the ticket's copy.
  [[nodiscard]] Ref<Ticket> make(void* input, CellCache& cache) const;
  void destroy_input(Ticket& ticket) const noexcept;
  /// Builds the Frame, moving the outputs out of a lane's slots.
  void fill(Ticket& ticket, std::span<Slot> slots) const;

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
