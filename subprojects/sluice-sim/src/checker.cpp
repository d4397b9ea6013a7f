#include "checker.hpp"

#include <array>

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

}  // namespace

void Checker::touch(Operation& operation, Allocation& allocation, Access access, Range range) {
  if (operation.dropped) return;
  const Label& by = operation.label;
  const auto report = [&](const char* kind, Range bytes, const std::string& other) {
    if (!operation.reported) findings_.report(kind, place(allocation, bytes) + other + line(access, by));
    operation.reported = true;
  };
  if (allocation.freed) {
    report("use-after-free", range, line("freed", *allocation.freed));
  } else if (allocation.pending_free && by.serial > allocation.pending_free->serial) {
    report("use-after-free", range, line("freed", *allocation.pending_free));
  } else if (allocation.earlier_free && by.serial <= allocation.earlier_free->serial) {
    report("use-after-free", range, line("freed", *allocation.earlier_free) + ", then allocated again");
  } else if (const auto conflict = allocation.shadow.record({by, access}, operation.clock, range)) {
    report("race", conflict->range, line(conflict->earlier.access, conflict->earlier.by));
  }
}

void Checker::free(Allocation& allocation, const Label& by, const Clock& clock) {
  if (const auto use = allocation.shadow.unordered(clock)) {
    findings_.report("use-after-free", place(allocation, use->range) +
                                           line(use->earlier.access, use->earlier.by) + line("freed", by) +
                                           ", with nothing to order the free after that");
  }
  memory_.free(allocation, by);
}

void Checker::destroy(const std::string& what, const Uses& uses, const char* call, const Clock& host) {
  if (const Label* use = uses.unfinished(host)) {
    findings_.report("destroyed-in-flight", what + line("used", *use) + line("destroyed", {.name = call}) +
                                                ", which has not seen that use end");
  }
}

void Checker::refuse(const char* kind, const Label& by, Access access, std::uint64_t address,
                     std::uint64_t size, const std::string& detail) {
  const auto near = memory_.nearest(address);
  const std::string where =
      near ? place(*near, {address - near->base, address - near->base + size})
           : fmt::format("{} bytes at {:#x}, which CUDA did not allocate", size, address);
  findings_.report(kind, where + line(access, by) + detail);
}

}  // namespace sluice::sim
