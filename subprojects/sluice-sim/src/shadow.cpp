#include "shadow.hpp"

#include <iterator>

namespace sluice::sim {
namespace {

bool is_atomic(Access access) { return access == Access::atomic_read || access == Access::atomic_write; }

bool clash(Access first, Access second) {
  return (writes(first) || writes(second)) && !(is_atomic(first) && is_atomic(second));
}

/// Keeps the first conflict, and lengthens it while the next cells continue it.
void add(std::optional<Shadow::Conflict>& conflict, const Shadow::Use& use, Range range) {
  if (!conflict) {
    conflict = {use, range};
  } else if (conflict->earlier.by.serial == use.by.serial && conflict->range.end == range.begin) {
    conflict->range.end = range.end;
  }
}

}  // namespace

Shadow::Cells::iterator Shadow::split_at(std::uint64_t offset) {
  const auto next = cells_.lower_bound(offset);
  if (next == cells_.begin()) return next;
  Cell& previous = std::prev(next)->second;
  if (previous.end <= offset) return next;
  const auto tail = cells_.emplace_hint(next, offset, previous);
  previous.end = offset;
  return tail;
}

std::optional<Shadow::Conflict> Shadow::record(const Use& use, const Clock& clock, Range range) {
  if (range.begin == range.end) return {};
  split_at(range.end);
  const auto first = split_at(range.begin);
  std::optional<Conflict> conflict;
  auto last = first;
  for (; last != cells_.end() && last->first < range.end; ++last) {
    for (const Use& old : last->second.uses) {
      if (clash(old.access, use.access) && !clock.covers(old.by.stamp))
        add(conflict, old, {last->first, last->second.end});
    }
  }

  // Whatever would race with an earlier access to these bytes races with this write too.
  if (use.access == Access::write) {
    cells_.emplace_hint(cells_.erase(first, last), range.begin, Cell{range.end, {use}});
    return conflict;
  }

  auto cell = first;
  for (std::uint64_t at = range.begin; at < range.end; at = (cell++)->second.end) {
    if (cell == last || cell->first > at) {
      cell = cells_.emplace_hint(cell, at, Cell{cell == last ? range.end : cell->first, {}});
    }
    auto& uses = cell->second.uses;
    std::erase_if(uses,
                  [&](const Use& old) { return old.access == use.access && clock.covers(old.by.stamp); });
    uses.push_back(use);
  }
  return conflict;
}

std::optional<Shadow::Conflict> Shadow::unordered(const Clock& clock) const {
  std::optional<Conflict> conflict;
  for (const auto& [begin, cell] : cells_) {
    for (const Use& use : cell.uses) {
      if (!clock.covers(use.by.stamp)) add(conflict, use, {begin, cell.end});
    }
  }
  return conflict;
}

}  // namespace sluice::sim
