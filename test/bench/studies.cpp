#include "studies.hpp"

#include <fstream>
#include <utility>

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include "cases/cases.hpp"
#include "waiting.hpp"

namespace bench {
namespace {

using null_cuda::Completion;

std::size_t resident_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

void study_memory() {
  fmt::print("Memory of chain_alloc on two threads and four lanes, in KiB\n");
  fmt::print("{:>10}{:>14}{:>12}{:>18}\n", "frames", "heap in use", "resident", "cudaMalloc calls");
  null_cuda::set_completion(Completion::at_once);
  const null_cuda::Tally start = null_cuda::tally();
  const auto workload = find_case("chain_alloc_2_threads")->make();
  std::size_t done = 0;
  for (const std::size_t frames : {100'000, 1'000'000}) {
    workload->run(frames - std::exchange(done, frames));
    const std::size_t heap = mallinfo2().uordblks;
    fmt::print("{:10}{:14}{:12}{:18}\n", frames, heap / 1024, resident_bytes() / 1024,
               (null_cuda::tally() - start).calls.at("cudaMalloc"));
  }
}

void study_waiting() {
  compare_waiting({.shut = [](cudaStream_t) { null_cuda::set_completion(Completion::held); },
                   .open = [] { null_cuda::set_completion(Completion::at_once); }},
                  101);
}

}  // namespace bench
