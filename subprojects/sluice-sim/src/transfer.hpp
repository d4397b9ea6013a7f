#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "simulator.hpp"

namespace sluice::sim {

/// Rows of bytes that an operation reads or writes, as found when it was queued.
struct Rows {
  std::uint64_t address = 0;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t pitch = 0;
  std::shared_ptr<Allocation> allocation{};  ///< Null for pageable memory.

  [[nodiscard]] bool on_device() const { return allocation && !allocation->on_host(); }
  [[nodiscard]] std::uint64_t offset() const { return address - allocation->base; }
  [[nodiscard]] std::uint64_t extent() const { return (height - 1) * pitch + width; }
};

/// Finds the allocation of some non-empty rows for the current call. Reports and refuses rows that leave it.
Rows locate(Simulator& sim, Rows rows, Access access, const Stream& stream);

/// Shows the rows to the checker, and gives their first byte, which stays while the result is kept.
std::shared_ptr<std::byte> access_rows(Simulator& sim, Operation& operation, const Rows& rows, Access access);

}  // namespace sluice::sim
