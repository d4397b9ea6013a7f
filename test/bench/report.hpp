#pragma once

#include "measure.hpp"

namespace bench {

// Both take one cost for each case, and print to standard output.
void print_csv(const Selection& cases, const std::vector<Cost>& costs);
void print_table(const Selection& cases, const std::vector<Cost>& costs);

}  // namespace bench
