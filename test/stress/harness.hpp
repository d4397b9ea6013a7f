#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string_view>

#include "support/support.hpp"

namespace stress {

/// SLUICE_SEED and SLUICE_STRESS, or else 1.
std::uint64_t first_seed();
std::uint64_t multiplier();

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_{seed} {}

  std::uint64_t seed() { return engine_(); }
  std::size_t below(std::size_t bound) { return engine_() % bound; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }

 private:
  std::mt19937_64 engine_;
};

/// Throws unless `condition` holds. Unlike Catch2's assertions, it suits any thread and keeps no memory.
void expect(bool condition, std::string_view otherwise);

/// Runs `job` on `count` threads at once, each with dice of its own, and rethrows the first error.
void on_threads(std::size_t count, Dice& dice, const std::function<void(Dice&)>& job);

/// Starts anew the two minutes after which `audit` takes its job to hang, and aborts.
void still_alive();

/// Fails the test if `job` throws or hangs or, under the simulator, has a finding or leaves anything alive on
/// a device or the heap.
void audit(const std::function<void()>& job);

/// Audits `quick` times SLUICE_STRESS rounds, in which the error handler may hear only of dropped futures. A
/// failure names the seed that makes its round the first.
void audit_rounds(std::size_t quick, const std::function<void(Dice&)>& round);

/// Any valid options, with one to three devices.
sluice::RuntimeOptions random_runtime(Dice& dice);

/// Any valid placement, for ProducerOptions and ScopeOptions alike.
template <class Options>
Options random_placement(Dice& dice) {
  Options options;
  options.inherit = !dice.one_in(5);
  if (dice.one_in(6)) options.priority = dice.one_in(2) ? sluice::Priority::high : sluice::Priority::normal;
  return options;
}

}  // namespace stress
