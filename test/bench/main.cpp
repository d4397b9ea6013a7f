#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>

#include <fmt/format.h>

#include "process.hpp"
#include "report.hpp"
#include "studies.hpp"

namespace bench {
namespace {

constexpr std::string_view usage = R"(Usage: sluice-bench [OPTION]... [CASE | STUDY]...

Measures Sluice's cost on the host, against a CUDA runtime that does nothing. By default it runs the
studies `model` and `device_memory`, and then every case; with --csv, only the cases.

  --all           Run every case and every study.
  --csv           Print case,instructions,ns,allocations,cuda_calls. Not for studies.
  --no-callgrind  Leave out the instructions, which need Valgrind.
  --profile FILE  Keep the callgrind output of the one case named, for callgrind_annotate.
)";

struct Study {
  std::string_view name;
  void (*run)();
  bool by_default = false;
};

const std::vector<Study> all_studies{
    {"memory", study_memory},     {"model", study_model, true}, {"device_memory", study_device_memory, true},
    {"replay", study_replay},     {"waiting", study_waiting},
#ifdef BENCH_JIT
    {"disk_hit", study_disk_hit},
#endif
};

struct Request {
  Selection cases;
  std::vector<Study> studies;
  std::string profile;
  bool help = false;
  bool csv = false;
  bool callgrind = true;
  bool under_callgrind = false;
};

Request parse(std::span<const std::string> words) {
  Request request;
  bool all = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (const Case* one = find_case(*word)) {
      request.cases.push_back(one);
    } else if (const auto study = std::ranges::find(all_studies, *word, &Study::name);
               study != all_studies.end()) {
      request.studies.push_back(*study);
    } else if (*word == "--help" || *word == "-h") {
      request.help = true;
    } else if (*word == "--all") {
      all = true;
    } else if (*word == "--csv") {
      request.csv = true;
    } else if (*word == "--no-callgrind") {
      request.callgrind = false;
    } else if (*word == "--under-callgrind") {
      request.under_callgrind = true;
    } else if (*word == "--profile") {
      if (++word == words.end()) throw std::invalid_argument{"--profile needs the name of a file"};
      request.profile = *word;
    } else {
      throw std::invalid_argument{fmt::format("'{}' is not a case, a study or an option", *word)};
    }
  }
  if (all || (request.cases.empty() && request.studies.empty())) {
    request.studies.clear();
    for (const Study& study : all_studies) {
      if (all || (study.by_default && !request.csv)) request.studies.push_back(study);
    }
    request.cases.clear();
    for (const Case& one : all_cases()) request.cases.push_back(&one);
  }
  if (request.csv && !request.studies.empty()) throw std::invalid_argument{"a study has no CSV form"};
  if (!request.profile.empty() && (request.cases.size() != 1 || !request.callgrind)) {
    throw std::invalid_argument{"--profile needs callgrind and exactly one case"};
  }
  return request;
}

void print_help() {
  fmt::print("{}\nCases:\n", usage);
  for (const Case& one : all_cases()) fmt::print("  {}\n", one.name);
  fmt::print("\nStudies:\n");
  for (const Study& study : all_studies) fmt::print("  {}\n", study.name);
}

void measure(const Request& request) {
  std::vector<Cost> costs = time_and_count(request.cases);
  if (request.callgrind) {
    const std::vector<double> instructions = count_instructions(request.cases, request.profile);
    for (std::size_t i = 0; i < costs.size(); ++i) costs[i].instructions = instructions[i];
  }
  (request.csv ? print_csv : print_table)(request.cases, costs);
}

void run(std::span<const std::string> words) {
#ifdef BENCH_JIT
  if (words.size() == 2 && words[0] == "--first-request") return time_first_request(words[1]);
#endif
  const Request request = parse(words);
  if (request.help) return print_help();
  if (request.under_callgrind) return run_under_callgrind(request.cases);

  // Child processes share it, so that NVRTC need not run under callgrind.
  const ScratchFolder kernel_cache;
  setenv("SLUICE_CACHE_DIR", kernel_cache.path().c_str(), 1);
  // Studies come first, so that the cases leave nothing in the memory that is measured.
  for (const Study& study : request.studies) {
    study.run();
    fmt::print("\n");
  }
  if (!request.cases.empty()) measure(request);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run(std::vector<std::string>{argv + 1, argv + argc});
    return 0;
  } catch (const std::invalid_argument& error) {
    fmt::print(stderr, "sluice-bench: {}; see --help\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "sluice-bench: {}\n", error.what());
    return 1;
  }
}
