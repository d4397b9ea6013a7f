#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

/// \file
/// Questions about a line: all the pipelines that channels join to one another.

namespace sluice::detail {

class Engine;

/// Whether the pipeline and all that are before it are idle, and have no items to make a frame of.
bool has_caught_up(Engine& engine);

/// Finds out, by looking again and again, that nothing in a line will move until the application acts.
class Standstill {
 public:
  /// Whether the whole line has been idle since the previous look.
  bool holds(Engine& engine);
  /// Throws if that has lasted for longer than a source may wait for its partner.
  void refuse_if_too_long(Engine& engine);

 private:
  std::optional<std::uint64_t> activity_;
  std::chrono::steady_clock::time_point since_;
};

}  // namespace sluice::detail
