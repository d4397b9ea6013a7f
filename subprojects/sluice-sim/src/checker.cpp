#include "checker.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

namespace sluice::sim {
namespace {

std::string line(const char* verb, const Label& by) {
  return fmt::format("\n  {} by {}", verb, by.describe());
}

std::string line(Access access, const Label& by) {
  constexpr std::array verbs{"read", "written", "read atomically", "written atomically"};
  return line(verbs.at(static_cast<std::size_t>(access)), by);
}

std::string place(const Allocation& allocation, Range range) {
  return fmt::format("bytes [{}, {}) of an allocation of {}", static_cast<std::int64_t>(range.begin),
                     static_cast<std::int64_t>(range.end), allocation.describe());
}

/// Two operations that clash again have the same cause if they do so in one allocation, or on the same
/// streams.
std::vector<std::string> causes(const Allocation& allocation, const Label& first, const Label& second) {
  const auto [one, other] = std::minmax(first.name, second.name);
  const auto [low, high] = std::minmax(first.stream, second.stream);
  return {fmt::format("{} {} at {}", one, other, allocation.base),
          fmt::format("{} {} on {} {}", one, other, low, high)};
}

}  // namespace

void Checker::touch(Operation& operation, Allocation& allocation, Access access, Range range) {
  if (operation.dropped) return;
  const Label& by = operation.label;
  const auto report = [&](const char* kind, Range bytes, const Label& other, const std::string& text) {
    if (std::exchange(operation.reported, true)) return;
    findings_.report(kind, place(allocation, bytes) + text + line(access, by), causes(allocation, by, other));
  };
  const auto report_free = [&](const Label& free, const char* more = "") {
    report("use-after-free", range, free,
           free.name.empty() ? "\n  not yet allocated by a launch of its graph" : line("freed", free) + more);
  };
  if (allocation.freed) {
    report_free(*allocation.freed);
  } else if (allocation.pending_free && by.serial > allocation.pending_free->serial) {
    report_free(*allocation.pending_free);
  } else if (allocation.earlier_free && by.serial <= allocation.earlier_free->serial) {
    report_free(*allocation.earlier_free, ", then allocated again");
  } else if (const auto conflict = allocation.shadow.record({by, access}, operation.clock, range)) {
    report("race", conflict->range, conflict->earlier.by,
           line(conflict->earlier.access, conflict->earlier.by));
  }
}

void Checker::free(Allocation& allocation, const Label& by, const Clock& clock) {
  if (const auto use = allocation.shadow.unordered(clock)) {
    findings_.report("use-after-free",
                     place(allocation, use->range) + line(use->earlier.access, use->earlier.by) +
                         line("freed", by) + ", with nothing to order the free after that",
                     causes(allocation, by, use->earlier.by));
  }
  memory_.free(allocation, by);
  // The graph's next allocation must be ordered after this free.
  if (allocation.kept) allocation.shadow.record({by, Access::write}, clock, {0, allocation.size});
}

void Checker::destroy(const std::string& what, const Uses& uses, const char* call, const Clock& host) {
  if (const Label* use = uses.unfinished(host)) {
    findings_.report(
        "destroyed-in-flight",
        what + line("used", *use) + line("destroyed", {.name = call}) + ", which has not seen that use end",
        {fmt::format("{} {}", use->name, call)});
  }
}

void Checker::refuse(const char* kind, const Label& by, Access access, std::uint64_t address,
                     std::uint64_t size, const std::string& detail) {
  const auto near = memory_.nearest(address);
  const std::string where =
      near ? place(*near, {address - near->base, address - near->base + size})
           : fmt::format("{} bytes at {:#x}, which CUDA did not allocate", size, address);
  findings_.report(kind, where + line(access, by) + detail, {by.describe()});
}

}  // namespace sluice::sim
