#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>
#include <span>

#include <fmt/format.h>

#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "benchmarks.hpp"
#include "support.hpp"
#include "waiting.hpp"

namespace bench {
namespace {

constexpr std::string_view usage = R"(Usage: sluice-device-bench [--small] [BENCHMARK]...

Times Sluice on a GPU, and checks the results. By default it runs every benchmark: empty_kernels, replay,
matched_filter, spectrometer, allocators, waiting and bandwidth. --small only checks the results, as a run under
sluice-sim does.
)";

void run_waiting(bool small) {
  std::optional<sluice_sim::Hold> hold;
  compare_waiting({.shut = [&](cudaStream_t stream) { hold.emplace(stream); }, .open = [&] { hold.reset(); }},
                  small ? 3 : 101);
}

struct Benchmark {
  std::string_view name;
  void (*run)(bool small);
};

constexpr auto benchmarks = std::to_array<Benchmark>({
    {"empty_kernels", run_empty_kernels},
    {"replay", run_replay},
    {"matched_filter", run_matched_filter},
    {"spectrometer", run_spectrometer},
    {"allocators", run_allocators},
    {"waiting", run_waiting},
    {"bandwidth", run_bandwidth},
});

void announce(bool small) {
  if (sluice_sim::active()) {
    fmt::print("Under sluice-sim: the results are checked, but the times mean nothing.\n");
    return;
  }
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0), "there is no GPU to use");
  fmt::print("On {}{}.\n", device.name, small ? ", with sizes too small for the times to mean anything" : "");
}

int run(std::span<char*> words) {
  bool small = sluice_sim::active();
  std::vector<Benchmark> chosen;
  for (const std::string_view word : words) {
    if (const auto found = std::ranges::find(benchmarks, word, &Benchmark::name); found != benchmarks.end()) {
      chosen.push_back(*found);
    } else if (word == "--small") {
      small = true;
    } else if (word == "--help") {
      fmt::print("{}", usage);
      return 0;
    } else {
      fmt::print(stderr, "'{}' is not a benchmark or an option.\n{}", word, usage);
      return 2;
    }
  }
  if (chosen.empty()) chosen.assign(benchmarks.begin(), benchmarks.end());
  announce(small);
  for (const Benchmark& benchmark : chosen) {
    fmt::print("\n");
    benchmark.run(small);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "sluice-device-bench: {}\n", error.what());
    return 1;
  }
}
