// Each workload is warmed up, and then run for n rounds and for 5n. The difference leaves out what a run
// costs to start and end.

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "measure.hpp"
#include "process.hpp"

/// Callgrind writes the counts of all threads to a new file, and resets them, whenever this is called.
extern "C" [[gnu::noinline]] void sluice_bench_mark() { asm volatile(""); }

namespace bench {
namespace {

constexpr std::size_t short_run_units = 6400;

void run_between_marks(const Factory& make) {
  const std::unique_ptr<Workload> workload = make();
  const std::size_t rounds = std::max<std::size_t>(1, short_run_units / workload->units());
  for (const std::size_t count : {rounds, rounds, 5 * rounds}) {
    workload->run(count);
    sluice_bench_mark();
  }
  fmt::print("{}\n", 4 * rounds * workload->units());
}

double instructions_in(const std::string& dump) {
  constexpr std::string_view label = "totals: ";
  std::ifstream file{dump};
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::stod(line.substr(label.size()));
  }
  throw std::runtime_error{"callgrind left no total in " + dump};
}

// callgrind_annotate takes a call that began before the dump for the caller's own cost, so leave those out.
void save_profile(const std::string& dump, const std::filesystem::path& profile) {
  std::ifstream in{dump};
  std::ofstream out{profile};
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("calls=0 ")) {
      std::getline(in, line);
    } else {
      out << line << '\n';
    }
  }
  if (!out.flush()) throw std::runtime_error{"cannot write " + profile.string()};
}

}  // namespace

void run_under_callgrind(const Selection& cases) {
  for (const Case* one : cases) {
    null_cuda::set_completion(one->completion);
    run_between_marks(one->make);
    if (one->baseline) run_between_marks(one->baseline);
  }
}

std::vector<double> count_instructions(const Selection& cases, const std::filesystem::path& profile) {
  const ScratchFolder scratch;
  const std::string stem = scratch.path() / "dump";
  std::vector<std::string> command{"valgrind",
                                   "--tool=callgrind",
                                   "--quiet",
                                   "--fair-sched=yes",
                                   "--compress-pos=no",
                                   "--dump-before=sluice_bench_mark",
                                   "--callgrind-out-file=" + stem,
                                   this_program(),
                                   "--under-callgrind"};
  for (const Case* one : cases) command.push_back(one->name);
  std::istringstream unit_counts{output_of(command)};

  const auto dump = [&](int number) { return fmt::format("{}.{}", stem, number); };
  int last_dump = 0;
  const auto next_workload = [&] {
    double units = 0;
    unit_counts >> units;
    last_dump += 3;
    return (instructions_in(dump(last_dump)) - instructions_in(dump(last_dump - 1))) / units;
  };
  std::vector<double> instructions;
  for (const Case* one : cases) {
    instructions.push_back(next_workload());
    if (one->baseline) instructions.back() -= next_workload();
  }
  if (!profile.empty()) save_profile(dump(3), profile);
  return instructions;
}

}  // namespace bench
