#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "simulator.hpp"

namespace sluice::sim {

/// Rows of bytes that an operation reads or writes, as found when its call was made.
struct Rows {
  std::uint64_t address = 0;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t pitch = 0;
  std::size_t depth = 1;
  std::size_t slice_height = 0;              ///< The rows from the start of one slice to that of the next.
  std::shared_ptr<Allocation> allocation{};  ///< Null for pageable memory.

  [[nodiscard]] bool on_device() const { return allocation && !allocation->on_host(); }
  [[nodiscard]] std::uint64_t offset() const { return address - allocation->base; }
  [[nodiscard]] std::size_t count() const { return height * depth; }
  /// The distance of a row from the first.
  [[nodiscard]] std::uint64_t start(std::size_t row) const {
    return (row / height * slice_height + row % height) * pitch;
  }
  [[nodiscard]] std::uint64_t extent() const { return start(count() - 1) + width; }
};

/// The rows of a box at `position` in pitched memory. Refuses a box that does not fit the pitch.
Rows rows_of(const cudaPitchedPtr& memory, cudaPos position, cudaExtent box);

/// Finds the allocation of some non-empty rows. Reports and refuses rows that leave it.
Rows locate(Simulator& sim, Rows rows, Access access, const Label& by);

/// Shows the rows to the checker, and gives their first byte, which stays while the result is kept.
std::shared_ptr<std::byte> access_rows(Simulator& sim, Operation& operation, const Rows& rows, Access access);

/// Describes a copy of `size` bytes.
cudaMemcpy3DParms linear_copy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind);

/// The address of `size` bytes at `offset` in a variable of the current device. Throws Refusal.
void* symbol_bytes(Simulator& sim, const void* symbol, std::size_t size, std::size_t offset);

/// A copy of at least one byte.
struct CopyTask final : Task {
  /// `by` names the call in findings. Throws Refusal.
  CopyTask(Simulator& sim, const cudaMemcpy3DParms& parameters, const Label& by);

  /// Reads a pageable source now, and not when the copy runs.
  void stage();
  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;
  [[nodiscard]] cudaGraphExecUpdateResult can_replace(const Task& old,
                                                      unsigned long long flags) const override;

  cudaMemcpy3DParms parameters;
  Rows to;
  Rows from;

 private:
  std::vector<std::byte> staged_;
};

/// A fill of at least one byte, with elements of 1, 2 or 4 bytes.
struct FillTask final : Task {
  /// `by` names the call in findings. Throws Refusal.
  FillTask(Simulator& sim, const Rows& rows, unsigned value, unsigned element_size, const Label& by);

  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;
  [[nodiscard]] cudaGraphExecUpdateResult can_replace(const Task& old,
                                                      unsigned long long flags) const override;

  Rows to;
  unsigned value;
  unsigned element_size;
};

}  // namespace sluice::sim
