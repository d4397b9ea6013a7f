#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "cases/cases.hpp"

namespace bench {

using Selection = std::vector<const Case*>;

/// What one unit of a case costs.
struct Cost {
  std::optional<double> instructions;
  double ns = 0;
  double allocations = 0;
  double all_calls = 0;
  std::map<std::string_view, double> calls;
};

/// Runs the cases in turn, several times over, so that a slow spell of the machine hits them all alike. Gives
/// all but the instructions.
std::vector<Cost> time_and_count(const Selection& cases);

/// Runs this program again under callgrind, and gives each case's instructions per unit. If `profile` is not
/// empty, the first case's longer run is kept there.
std::vector<double> count_instructions(const Selection& cases, const std::filesystem::path& profile);

/// The other side of `count_instructions`.
void run_under_callgrind(const Selection& cases);

}  // namespace bench
