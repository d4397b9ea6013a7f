#include "pipeline/channels/line.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "pipeline/channels/outlet.hpp"
#include "pipeline/engine.hpp"

namespace sluice::detail {
namespace {

using Engines = std::vector<std::shared_ptr<Engine>>;

Engines line_of(Engine& engine) {
  Engines line{engine.shared_from_this()};
  const auto add = [&](std::shared_ptr<Engine> found) {
    if (found && std::ranges::count(line, found) == 0) line.push_back(std::move(found));
  };
  for (std::size_t next = 0; next < line.size();) {
    const Joints& joints = *line[next++]->joints();
    for (const auto& outlet : joints.outlets()) add(outlet->junction().reader());
    if (joints.junction() != nullptr) std::ranges::for_each(joints.junction()->sources(), add);
  }
  return line;
}

std::optional<std::uint64_t> activity_of(const Engines& line) {
  std::uint64_t sum = 0;
  for (const auto& engine : line) {
    const std::optional<std::uint64_t> activity = engine->joints()->activity();
    if (!activity) return std::nullopt;
    sum += *activity;
  }
  return sum;
}

}  // namespace

// It looks in the direction in which items travel, so none can slip past it.
bool has_caught_up(Engine& engine) {
  const Joints& joints = *engine.joints();
  if (const Junction* const junction = joints.junction()) {
    const auto caught_up = [](const auto& source) { return has_caught_up(*source); };
    if (!std::ranges::all_of(junction->sources(), caught_up) || junction->has_next()) return false;
  }
  return joints.activity().has_value();
}

bool Standstill::holds(Engine& engine) {
  const std::optional<std::uint64_t> before = std::exchange(activity_, activity_of(line_of(engine)));
  if (activity_ && activity_ == before) return true;
  since_ = std::chrono::steady_clock::now();
  return false;
}

void Standstill::refuse_if_too_long(Engine& engine) {
  if (!holds(engine)) return;
  const auto waited =
      std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - since_);
  for (const auto& member : line_of(engine)) {
    const Junction* const junction = member->joints()->junction();
    const auto longest = junction != nullptr ? junction->partner_wait() : std::nullopt;
    if (!longest || waited < *longest) continue;
    raise(ErrorKind::invalid_use,
          "a channel is full, and for {} ms nothing has come to pair its items with: submit to both sources "
          "in turn, flush or destroy the other one, or let the channels drop",
          longest->count());
  }
}

}  // namespace sluice::detail
