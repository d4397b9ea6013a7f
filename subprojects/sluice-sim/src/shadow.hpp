#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "clock.hpp"
#include "ptx/ptx.hpp"

namespace sluice::sim {

using ptx::Access;

/// The bytes from `begin` up to but not including `end`, as offsets into an allocation.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

inline bool writes(Access access) { return access == Access::write || access == Access::atomic_write; }

/// The race checker's memory of one allocation: for each byte, the accesses that later ones must come after.
/// An access replaces those that it makes redundant, so the size does not grow with the number of operations.
class Shadow {
 public:
  struct Use {
    Label by;
    Access access;
  };

  struct Conflict {
    Use earlier;
    Range range;
  };

  /// Records an access whose operation comes after all that `clock` covers, and gives the first earlier
  /// access that it races with. Operations must be recorded in an order in which they could have run.
  std::optional<Conflict> record(const Use& use, const Clock& clock, Range range);

  /// An access that `clock` does not cover, if there is one.
  [[nodiscard]] std::optional<Conflict> unordered(const Clock& clock) const;

 private:
  struct Cell {
    std::uint64_t end = 0;
    std::vector<Use> uses;
  };
  using Cells = std::map<std::uint64_t, Cell>;

  /// Makes `offset` a boundary, and gives the first cell that starts there or later.
  Cells::iterator split_at(std::uint64_t offset);

  Cells cells_;
};

}  // namespace sluice::sim
