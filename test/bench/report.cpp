#include "report.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace bench {
namespace {

// Also keeps a difference that is nearly nothing from showing as -0.00.
double hundredths(double value) { return static_cast<double>(std::lround(value * 100)) / 100; }

std::string instructions_of(const Cost& cost) {
  return cost.instructions ? fmt::format("{:.0f}", *cost.instructions) : "";
}

}  // namespace

void print_csv(const Selection& cases, const std::vector<Cost>& costs) {
  fmt::print("case,instructions,ns,allocations,cuda_calls\n");
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Cost& cost = costs[i];
    fmt::print("{},{},{:.1f},{:.2f},{:.2f}\n", cases[i]->name, instructions_of(cost), cost.ns,
               hundredths(cost.allocations), hundredths(cost.all_calls));
  }
}

void print_table(const Selection& cases, const std::vector<Cost>& costs) {
  fmt::print("Host cost of one producer, task, lease or hit. CUDA calls are counted, and do nothing.\n\n");
  fmt::print("{:31}{:>13}{:>9}{:>13}{:>12}  {}\n", "case", "instructions", "ns", "allocations", "CUDA calls",
             "time compared");
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Cost& cost = costs[i];
    fmt::print("{:31}{:>13}{:9.1f}{:13.2f}{:12.2f}", cases[i]->name, instructions_of(cost), cost.ns,
               hundredths(cost.allocations), hundredths(cost.all_calls));
    if (const auto other = std::ranges::find(cases, cases[i]->reference, &Case::name); other != cases.end()) {
      fmt::print("  {:.2f} x {}", cost.ns / costs[other - cases.begin()].ns, (*other)->name);
    }
    fmt::print("\n");
  }

  fmt::print("\nCUDA calls by name\n");
  for (std::size_t i = 0; i < cases.size(); ++i) {
    std::vector<std::string> named;
    for (const auto& [name, count] : costs[i].calls) {
      if (hundredths(count) != 0) named.push_back(fmt::format("{} {:.2f}", name, count));
    }
    if (!named.empty()) fmt::print("{:31}{}\n", cases[i]->name, fmt::join(named, ", "));
  }
}

}  // namespace bench
